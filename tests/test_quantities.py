"""Numbers with units, durations and times of day."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdenet import DataError, Predictor
from hdenet.cells import durations
from hdenet_training import HDENetRegressor
from tests.fitting import dataset_of
from tests.interfaces import Interfaces
from tests.running import Server, cli, inspect, train, trained

N = 300
RNG = np.random.default_rng(0)
VALUES = RNG.uniform(10, 30, N).round(1)
MINUTES = RNG.integers(5, 1400, N)


def every(*cells):
    return [cells[i % len(cells)] for i in range(N)]


def column_of(cells, name="c"):
    dataset = dataset_of(pd.DataFrame({name: cells, "x": VALUES, "y": every("a", "b", "b")}), "y")
    return dataset.schema.columns[0], " ".join(note.text for note in dataset.notes)


@pytest.mark.parametrize(
    ("cells", "unit", "low", "high"),
    [
        (every("23.4 kmpl", "9 KMPL", "kmpl", None), "kmpl", 9, 23.4),
        (every("1,197 CC", "796 cc", "2,179.5 CC"), "CC", 796, 2179.5),
        (every(" 36 months", " 60 months", "1 month"), "months", 1, 60),
        (every("12,5 kg", "3 kg", "7", "1.250,5 kg"), "kg", 3, 1250.5),
        (every("-3°C", "21.5 °C"), "°C", -3, 21.5),
        (every("85 m²", "120 m2"), "m²", 85, 120),
        (every("16GB", "8GB"), "GB", 8, 16),
        (every("$5/mo", "$12.50/mo"), "$ /mo", 5, 12.5),
        (every("$5", "$12.50"), "$", 5, 12.5),
        (every("Rs. 12,345", "Rs. 900"), "Rs.", 900, 12_345),
        (every("6.4 l/100km", "11 l/100km"), "l/100km", 6.4, 11),
        (every("20h48", "1,5 h", "30 min"), "h:mm", 1800, 74_880),
        (every("2:05", "9:59", "1:02:10"), "m:ss", 125, 3730),
        (every("2h 50m", "19h", "45m", "0"), "h:mm", 0, 19 * 3600),
        (every("0 days 02:00:00", "1 days 00:00:30"), "h:mm", 7200, 86_430),
        (every("PT1H30M", "P1DT1S"), "h:mm", 5400, 86_401),
        (every("1 year 6 months", "3 weeks"), "h:mm", 21 * 86_400, 1.5 * 365.25 * 86_400),
        (every("25:10", "3:05"), "h:mm", 11_100, 90_600),
        (every("59:30", "1:02:10"), "m:ss", 3570, 3730),
        (every("1:23.5", "1:30.25"), "m:ss", 83.5, 90.25),
        (pd.to_timedelta(every(90, 3600), "s"), "h:mm", 90, 3600),
    ],
)
def test_a_quantity_is_a_number_that_knows_its_unit(cells, unit, low, high):
    column, _ = column_of(cells)
    assert (column.kind, column.unit) == ("number", unit)
    assert (column.low, column.high) == pytest.approx((low, high))


@pytest.mark.parametrize(
    "cells",
    [
        every("1st", "2nd", "3rd"),
        every("2WD", "4WD"),
        every("12A", "14C", "3F"),
        every("< 1 year", "2 years", "3 years", "10+ years"),
        every("16:9", "4:3"),
        every("3M", "6M", "2Y"),
        every("2G", "3G", "4G"),
        every("20s", "30s", "40s"),
        every("5 May", "6 May", "7 May"),
        every(*(f"{row}{seat}" for row in range(10, 20) for seat in "ABCD")),
        every(*(f"{10530 + i}A" for i in range(30))),
        every("18-25 years", "26-35 years"),
    ],
)
def test_codes_and_levels_that_look_like_quantities_stay_categories(cells):
    assert column_of(cells)[0].kind == "category"


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"{v} {u}" for v, u in zip(VALUES, every("kg", "lb"), strict=True)], '"kg", "lb"'),
        (every("5 MW", "300 mW"), '"MW", "mW"'),
        (every("1.2k", "3.5k", "4k", "800"), "bare numbers"),
        (every("2h 53m", "1h 5m", "45m", "3h", "90"), '"90"'),
        ([*(f"{v} kmpl" for v in VALUES[1:]), "electric"], '"electric"'),
    ],
)
def test_mixed_units_are_read_as_text_and_reported(cells, reason):
    column, notes = column_of(cells)
    assert column.kind == "text"
    assert reason in notes


def test_a_typo_among_numbers_is_no_unit():
    with pytest.raises(DataError, match="12o"):
        column_of([*map(str, VALUES[1:]), "12o"])


@given(st.timedeltas(dt.timedelta(-1000), dt.timedelta(1000)))
def test_a_duration_means_the_same_as_python_pandas_and_hdenet_write_it(duration):
    seconds = duration.total_seconds()
    texts = [str(duration), str(pd.Timedelta(duration)), durations.written(seconds)]
    texts += [pd.Timedelta(duration).isoformat()] * (seconds >= 0)
    for text in texts:
        assert durations.to_seconds(text) == pytest.approx(seconds, abs=1e-5), text


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    frame = pd.DataFrame(
        {
            "mileage": [f"{v} kmpl" for v in VALUES],
            "price": [f"${v}" for v in VALUES[::-1]],
            "flight": [f"{m // 60}h {m % 60}m" for m in MINUTES],
            "leaves": [f"{m // 60:02}:{m % 60:02}" for m in MINUTES[::-1]],
            "y": np.where(VALUES + MINUTES / 70 + MINUTES[::-1] / 100 > 37, "late", "on time"),
        }
    )
    model = trained(frame, folder := tmp_path_factory.mktemp("trips"), "y", name="trips")
    with Server(model) as server:
        yield Interfaces(server, model, folder)


TRIP = {"mileage": "20.5 kmpl", "price": "$20", "flight": "11h 30m", "leaves": "14:35"}


@pytest.mark.parametrize("name", Interfaces.NAMES)
def test_each_way_to_write_a_quantity_gives_one_answer_and_another_unit_an_error(trips, name):
    predict, expected = getattr(trips, name), trips.dicts([TRIP]).probabilities
    for row in (
        {"mileage": 20.5, "price": 20, "flight": 41_400, "leaves": "2:35 pm"},
        {"mileage": "20.5KMPL", "price": "20 $", "flight": "690 min", "leaves": "14:35:00"},
    ):
        np.testing.assert_allclose(predict([row]).probabilities, expected, atol=1e-6)
    for change, words in (
        ({"mileage": "20.5 mpg"}, ("mpg", "kmpl")),
        ({"mileage": "20%"}, ("%", "kmpl")),
        ({"price": "€20"}, ("€", "$")),
        ({"flight": "30 kg"}, ("kg", "duration")),
        ({"leaves": 14}, ("time of day",)),
    ):
        assert all(word in predict([TRIP | change]).error for word in words)


@pytest.mark.parametrize("name", ["arrow", "cli_parquet", "frame", "long_frame", "dicts"])
def test_typed_durations_and_times_are_read_as_their_text_is(trips, name):
    row = TRIP | {"flight": dt.timedelta(minutes=690), "leaves": dt.time(14, 35)}
    found = getattr(trips, name)([row]).probabilities
    np.testing.assert_allclose(found, trips.dicts([TRIP]).probabilities, atol=1e-6)


def test_a_time_of_day_wraps_at_midnight():
    minutes = np.random.default_rng(1).integers(30, 1410, 1000)  # none is near midnight
    times = [dt.time(m // 60, m % 60) for m in minutes]
    y = np.sin(2 * np.pi * minutes / 1440)
    fitted = HDENetRegressor("fast").fit(pd.DataFrame({"at": times}), y)
    found = fitted.predict(pd.DataFrame({"at": ["23:59:59", "00:00", "24:00", "6 am", "18:00"]}))
    assert found == pytest.approx([0, 0, 0, 1, -1], abs=0.1)
    assert found[0] == pytest.approx(found[1], abs=0.005)


def test_a_duration_by_its_name_may_pass_a_day():
    assert column_of(every("1:30", "22:15"), "starts")[0].kind == "time_of_day"
    assert column_of(every("1:30", "22:15"), "call_duration")[0].unit == "h:mm"


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        ([f"{v} kmpl" for v in VALUES], "kmpl", VALUES),
        ([f"{m // 60}h {m % 60}m" for m in MINUTES], "h:mm", 60 * MINUTES),
    ],
)
def test_a_target_with_a_unit_is_a_regression(tmp_path, cells, unit, values):
    path = trained(pd.DataFrame({"x": values, "y": cells}), tmp_path, "y")
    assert (inspect(path)["task"], inspect(path)["target"]["unit"]) == ("regression", unit)
    assert cli("evaluate", path, tmp_path / "model.csv", "--json").json["r2"] > 0.98
    middle = float(np.median(values))
    assert Predictor(path).predict({"x": [middle]}) == pytest.approx([middle], rel=0.1)


def test_a_target_in_mixed_units_is_an_error(tmp_path):
    cells = [f"{v} {u}" for v, u in zip(VALUES, every("kg", "lb"), strict=True)]
    result = train(pd.DataFrame({"x": VALUES, "y": cells}), tmp_path, "y")[1]
    assert (result.code, 'mixes the units "kg", "lb"' in result.err) == (2, True)


def test_a_model_in_another_unit_may_not_replace_one(tmp_path):
    kg, lb = (
        trained(
            pd.DataFrame({"w": [f"{v} {unit}" for v in VALUES], "y": MINUTES}),
            *(tmp_path, "y"),
            name=unit,
            quick=True,
        )
        for unit in ("kg", "lb")
    )
    assert 'changes the unit of "w"' in cli("inspect", lb, "--replaces", kg).err


@pytest.mark.parametrize("name", Interfaces.NAMES)
def test_a_duration_far_out_of_range_is_scored_with_a_warning(trips, name):
    assert "4d 4h is far outside" in getattr(trips, name)([TRIP | {"flight": "100h"}]).warnings


@pytest.mark.parametrize(
    ("text", "high"),
    [
        ('a,b,y\n23.4 kmpl,"1,197 CC",u\n19 kmpl,"2,179 CC",v\n', 2179),
        ("a;b;y\n23,4 kmpl;1.197 CC;u\n19 kmpl;2.179 CC;v\n", 2179),
    ],
)
def test_numbers_with_a_unit_prove_the_decimal_mark(tmp_path, text, high):
    head, body = text.split("\n", 1)
    (table := tmp_path / "t.csv").write_text(f"{head}\n{body * 20}")
    path = trained(table, tmp_path, "y", quick=True)
    assert [column["high"] for column in inspect(path)["columns"]] == [23.4, high]
    assert len(cli("predict", path, table).table) == 40


def test_a_few_named_levels_stay_classes_and_times_of_day_are_no_target(tmp_path):
    frame = pd.DataFrame({"x": VALUES, "plan": every("1 month", "6 months", "1 year")})
    assert inspect(trained(frame, tmp_path, "plan", quick=True))["task"] == "classification"
    frame["plan"] = [f"{m // 60:02}:{m % 60:02}" for m in MINUTES]
    assert "holds times of day" in train(frame, tmp_path, "plan")[1].err


@pytest.mark.parametrize("y", [pd.to_timedelta(MINUTES, "min"), [f"{m} km" for m in MINUTES]])
def test_score_reads_its_labels_as_fit_does(y):
    x = pd.DataFrame({"x": MINUTES})
    assert HDENetRegressor("fast", n_members=4).fit(x, y).score(x, y) > 0.98


def test_percentages_beside_bare_ones_are_an_error():
    with pytest.raises(DataError, match="mixes percentages with bare numbers"):
        column_of(every("45%", "12%", "30"))
    assert column_of(every("45%", "12%", "0.3", "0"))[0].high == 0.45
