import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from hdenet import Predictor
from tests.running import cli, inspect, train, trained

N = 300
RNG = np.random.default_rng(0)
NUMBERS = RNG.uniform(0, 100, N).round(2)
INSTANTS = pd.Series(pd.to_datetime(RNG.integers(1.6e9, 1.7e9, N), unit="s"))
WORDS = ["the", "parcel", "came", "late", "and", "was", "wet", "again"]


def every(*cells):
    return np.resize(np.array(cells, object), N)


def among_numbers(*cells):
    return [*cells, *NUMBERS[len(cells) :]]


COLUMNS = {
    "gaps": (among_numbers("NA", "?", "n/a", " ", "NaN", "null"), "number"),
    "unique_income": (RNG.permutation(10 * N)[:N] * 7, "number"),
    "money": ([f"${1000 * x:,.2f}" for x in NUMBERS], "number"),
    "share": ([f"{x}%" for x in NUMBERS], "number"),
    "one_padded": (among_numbers("045"), "number"),
    "padded_count": (["05", *RNG.integers(1, 40, N - 1)], "number"),
    "__index_level_0__": (RNG.permutation(2 * N)[:N], "no name"),
    "basic_iso": (INSTANTS.dt.strftime("%Y%m%dT%H%M%S"), "time"),
    "zoned": (INSTANTS.dt.strftime("%Y-%m-%d %H:%M:%S CET"), "times in a form that is not read"),
    "paid": (every(0, 1), "number"),
    "present_or_not": (every(1, None), "number"),
    "children": (every(0, 1, 2, "3+"), "category"),
    "rarely_many": (["3+", *every(0, 1, 2)[1:]], "category"),
    "postcode": (every("02116", "2116", "10115"), "category"),
    "country": (every("NA", "DE"), "category"),
    "flag": (every("TRUE", "false"), "category"),
    "store_id": (every(11, 12, 40), "category"),
    "version": (every("1.2.10", "1.3.11"), "category"),
    "iso": (INSTANTS, "time"),
    "british": (INSTANTS.dt.strftime("%d/%m/%Y %H:%M"), "time"),
    "written": (INSTANTS.dt.strftime("%b %d, %Y"), "time"),
    "compact": (INSTANTS.dt.strftime("%Y%m%d"), "time"),
    "firstDay": (INSTANTS.dt.strftime("%Y%m%d%H%M%S"), "time"),
    "unix": (INSTANTS.astype("datetime64[s]").astype(int), "time"),
    "unix_ms": (INSTANTS.astype("datetime64[ms]").astype(int), "time"),
    "revenue": (RNG.integers(1.05e9, 2.1e9, N), "number"),
    "revenue_to_date": (RNG.integers(1.05e6, 2.1e6, N) * 1000, "number"),
    "v1": (RNG.integers(1.05e9, 2.1e9, N), "number"),
    "v2": (INSTANTS.dt.floor("h").astype("datetime64[s]").astype(int), "time"),
    "last_login": (INSTANTS.astype("datetime64[s]").astype(int), "time"),
    "sas": (INSTANTS.dt.strftime("%d%b%Y").str.upper(), "time"),
    "sas_time": (INSTANTS.dt.strftime("%d%b%y:%H:%M:%S").str.upper(), "time"),
    "period": (INSTANTS.dt.strftime("%b %Y"), "time"),
    "order_date": (RNG.integers(44_000, 45_000, N), "time"),
    "half_formatted": (every("2023-03-25", 45_000, "2023-05-01", 45_100.5), "time"),
    "lap_time": (RNG.integers(44_000, 45_000, N), "number"),
    "ZIP Code": (every(60605, 60827, 98178), "category"),
    "zip5": (every(60605, 60827, 98178), "category"),
    "lines_of_code": (RNG.integers(10, 5000, N), "number"),
    "income_by_zip": (RNG.integers(20_000, 90_000, N), "number"),
    "miles_to_date": (RNG.integers(12_000, 70_000, N), "number"),
    "ORDERDATE": (RNG.integers(44_000, 45_000, N), "time"),
    "branch": (every(60605, 60827, 98178), "number"),
    "account": (every(*(4 * 10**18 + i for i in range(4))), "category"),
    "ledger": (every("12.5-", "3.25", "1,200.00-"), "number"),
    "c_output": (among_numbers("-nan", "-nan(ind)"), "number"),
    "Booking_ID": ([f"INN{i}" for i in range(N)], "an id"),
    "token": ([f"{i * 7919:x}z" for i in range(N)], "an id"),
    "EmployeeNumber": (RNG.permutation(10 * N)[:N], "an id"),
    "position": (np.arange(N) + 5, "an id: it counts"),
    "contact": (every(*(f"user{i}@example.org" for i in range(20))), "e-mail"),
    "comment": ([" ".join(RNG.choice(WORDS, 9)) for _ in range(N)], "text"),
    "always": (every("Y"), "constant"),
    "hours": (every(80), "constant"),
    "nothing": (every(None), "empty"),
}


def table(**columns):
    return pd.DataFrame({**columns, "y": every("a", "b", "b", "a", "a")})


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    frame = table(**{name: cells for name, (cells, _) in COLUMNS.items()})
    path, result = train(frame, tmp_path_factory.mktemp("types"), "y", quick=True)
    assert result.code == 0, result.err
    return path, result, frame


@pytest.mark.parametrize("name", COLUMNS)
def test_each_column_gets_its_type_or_its_reason(typed, name):
    card = inspect(typed[0])
    found = {column["name"]: column["kind"] for column in card["columns"]} | card["left_out"]
    assert found[name].startswith(COLUMNS[name][1])
    assert f"\n  {name} " in typed[1].err


def test_only_doubtful_numbers_get_a_warning_that_names_the_cure(typed):
    warned = re.findall(r'Warning: "(\w+)" is read as a quantity.*', typed[1].err)
    assert warned == ["v1", "lap_time", "branch"]
    assert "pass --categorical branch" in typed[1].err


def test_long_codes_that_differ_in_their_last_digit_are_learned(tmp_path):
    k = np.resize([0, 1, 2, 3], 200)
    frame = pd.DataFrame({"store": 4 * 10**18 + k, "x": NUMBERS[:200], "y": k * 2.5})
    predictor = Predictor(trained(frame, tmp_path, "y"))
    for rows in (frame[:4], frame[:4].to_dict("records"), frame):
        assert predictor.predict(rows)[:4] == pytest.approx([0, 2.5, 5, 7.5], abs=0.5)


def test_columns_that_were_left_out_are_not_required(typed):
    path, _, frame = typed
    assert len(Predictor(path)(frame.drop(columns=list(inspect(path)["left_out"])))) == N


@pytest.mark.parametrize("levels", [5000, 6])
def test_one_typo_among_numbers_is_an_error_that_options_settle(tmp_path, levels):
    cells = (np.random.default_rng(0).integers(0, levels, 5000)).astype(object)
    cells[1233] = "12o"
    frame = pd.DataFrame({"age": cells, "y": np.resize(["a", "b"], 5000)})
    result = train(frame, tmp_path, "y")[1]
    assert result.code == 2
    for part in ('row 1234 (line 1235), column "age"', '"12o"', "--na", "--categorical age"):
        assert part in result.err
    assert (
        inspect(trained(frame, tmp_path, "y", "--na", "12o", quick=True))["columns"][0]["kind"]
        == "number"
    )


@pytest.mark.parametrize(
    ("cells", "option", "readings"),
    [
        (every("1,234", "5,678"), "--decimal", {".": 1234, ",": 1.234}),
        (every("01/02/2024", "03/04/2024"), "--date-order", {"dmy": 1706745600, "mdy": 1704153600}),
    ],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(tmp_path, cells, option, readings):
    result = train(table(odd=cells), tmp_path, "y")[1]
    assert result.code == 2
    assert 'column "odd"' in result.err
    assert option in result.err
    for choice, low in readings.items():
        path = trained(table(odd=cells), tmp_path, "y", option, choice, quick=True)
        assert inspect(path)["columns"][0]["low"] == low
        assert (cli("predict", path, tmp_path / "model.csv").table["warnings"] == "").all()


def test_a_rare_postcode_does_not_pass_for_its_look_alike(tmp_path):
    path = trained(table(code=["2116", *every("02116", "10115")[1:]]), tmp_path, "y", quick=True)
    assert "unknown category" in Predictor(path)([{"code": 2116}])["warnings"][0].as_py()


def test_timestamps_a_minute_apart_stay_apart(tmp_path):
    seconds = 1_700_000_000 + RNG.integers(0, 120, 600)
    frame = pd.DataFrame({"seen": seconds, "y": seconds >= 1_700_000_060})
    predictor = Predictor(trained(frame, tmp_path, "y"))
    assert predictor.predict({"seen": [1_700_000_030, 1_700_000_090]}).tolist() == [False, True]


def test_weekday_and_hour_are_learned_and_the_hosts_time_zone_changes_nothing(tmp_path):
    when = pd.Series(
        pd.to_datetime(np.random.default_rng(1).integers(1.6e9, 1.7e9, 2000), unit="s")
    )
    frame = pd.DataFrame({"when": when, "y": (when.dt.day_of_week >= 5) & (when.dt.hour >= 12)})
    path = trained(frame, tmp_path, "y")
    # A Saturday evening and morning, and a Monday evening, after the last training row.
    later = ["2024-06-01 18:00", "2024-06-01 06:00", "2024-06-03 18:00"]
    outputs = {
        subprocess.run(
            [sys.executable, "-m", "hdenet", "predict", path, "-"],
            input="\n".join(["when", *later]),
            env=os.environ | {"TZ": zone},
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        for zone in ("UTC0", "JST-9")
    }
    (lines,) = (output.splitlines()[1:] for output in outputs)
    assert [line.split(",")[0] for line in lines] == ["true", "false", "false"]
