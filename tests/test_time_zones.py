"""Hours are local, and one instant has one answer."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdenet import DataError, Predictor
from hdenet.cells.zones import offsets_at
from hdenet_training import HDENetRegressor
from tests.running import ROOT, inspect, train, trained

N = 900
RNG = np.random.default_rng(0)
INSTANTS = pd.Series(pd.to_datetime(RNG.integers(1.71e9, 1.735e9, N), unit="s", utc=True))
DENVER = INSTANTS.dt.tz_convert("America/Denver")
LOCAL = DENVER.dt.tz_localize(None)
IS_OPEN = DENVER.dt.hour.between(9, 16)
OFFSETS = RNG.choice(["-08:00", "+00:00", "+09:00"], N)


def table(times, labels=IS_OPEN):
    return pd.DataFrame({"seen_at": times, "y": labels})


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (DENVER, []),
        (DENVER.astype(str), []),
        (INSTANTS, ["--timezone", "America/Denver"]),
        (LOCAL, ["--timezone", "America/Denver"]),
        (INSTANTS.astype(int), ["--timezone", "America/Denver"]),
    ],
    ids=["own zone", "summer and winter offsets", "utc", "local", "unix"],
)
def test_every_way_to_write_an_instant_gets_the_answer_of_its_local_hour(tmp_path, times, options):
    table(times).to_parquet(tmp_path / "t.parquet")
    predictor = Predictor(trained(tmp_path / "t.parquet", tmp_path, "y", *options))
    # In Denver these are 16:30 in summer, 9:30 and 8:30 in winter, and 17:30 in summer.
    asked = ["2024-07-01 22:30", "2025-01-06 16:30", "2025-01-06 15:30", "2024-07-01 23:30"]
    asked = pd.Series(pd.to_datetime(asked, utc=True)).dt.as_unit("s")
    assert predictor.predict({"seen_at": asked}).tolist() == [True, True, False, False]
    expected = predictor.predict_proba({"seen_at": asked})
    tokyo, local = asked.dt.tz_convert("Asia/Tokyo"), asked.dt.tz_convert("America/Denver")
    written = tokyo.dt.strftime("%d %b %Y %H:%M %z")
    for cells in (tokyo, tokyo.astype(str), written, asked.astype(int), local.dt.tz_localize(None)):
        for column in (cells, cells.tolist()):
            np.testing.assert_allclose(
                predictor.predict_proba({"seen_at": column}), expected, atol=1e-6
            )


def test_a_model_of_times_without_a_zone_refuses_instants(tmp_path):
    predictor = Predictor(trained(table(LOCAL), tmp_path, "y", quick=True))
    for cells in (DENVER, DENVER.astype(str), ["2024-07-01T00:00Z"], [1_720_000_000]):
        with pytest.raises(DataError, match=r"had no zone.*--timezone"):
            predictor.predict({"seen_at": cells})


def test_one_offset_is_the_zone(tmp_path):
    path, result = train(table(LOCAL.astype(str) + "+05:30"), tmp_path, "y", quick=True)
    column = inspect(path)["columns"][0]
    assert (column["zone"], column["low"]) == ("+05:30", LOCAL.min().timestamp())
    assert "--timezone" in result.err


@pytest.mark.parametrize(
    "times",
    [LOCAL.astype(str) + np.resize(["", "Z"], N), LOCAL.astype(str) + OFFSETS],
    ids=["with and without", "several"],
)
def test_offsets_that_tell_no_zone_stop_training_until_it_is_named(tmp_path, times):
    frame = table(times, np.resize([0, 1], N))
    result = train(frame, tmp_path, "y")[1]
    assert result.code == 2
    assert "--timezone" in result.err
    path = trained(frame, tmp_path, "y", "--timezone", "Europe/Berlin", quick=True)
    assert inspect(path)["columns"][0]["zone"] == "Europe/Berlin"


def test_rows_from_several_places_keep_their_own_hours_if_the_label_follows_them(tmp_path):
    predictor = Predictor(trained(table(LOCAL.astype(str) + OFFSETS), tmp_path, "y"))
    asked = ["2024-07-01 12:00-08:00", "2024-07-01 12:00+09:00", "2024-07-01 03:00+00:00"]
    assert predictor.predict({"seen_at": asked}).tolist() == [True, True, False]
    with pytest.raises(DataError, match="other zones"):
        predictor.predict({"seen_at": ["2024-07-01 12:00+02:00"]})


def test_the_estimators_take_a_zone():
    model = HDENetRegressor("fast", max_epochs=1, timezone="Asia/Tokyo").fit(
        LOCAL.to_frame("at"), 1 * IS_OPEN
    )
    assert model.predictor_.card.table.columns[0].zone == "Asia/Tokyo"


def test_a_file_of_format_1_reads_times_in_utc():
    card = inspect(ROOT / "tests/formats/1-classifier.onnx")
    assert card["format"] == 1
    assert {column["zone"] for column in card["columns"] if column["kind"] == "time"} == {"UTC"}


@settings(max_examples=20)
@given(
    st.sampled_from(["Europe/Dublin", "Australia/Lord_Howe", "America/Sao_Paulo"]),
    st.integers(1980, 2060),
)
def test_offsets_in_bulk_follow_every_change_of_the_clocks(zone, year):
    instants = dt.datetime(year, 1, 1, tzinfo=dt.UTC).timestamp() + 3500.0 * np.arange(9000)
    moments = (dt.datetime.fromtimestamp(instant, ZoneInfo(zone)) for instant in instants)
    assert offsets_at(instants, zone).tolist() == [m.utcoffset().total_seconds() for m in moments]
