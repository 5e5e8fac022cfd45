"""Times, against Python's own calendar."""

import datetime as dt
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdenet.cells.notation import PLAIN, Notation
from hdenet.columns.time import calendar_parts, plain_times, to_seconds
from hdenet.errors import CellError

MOMENTS = st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1))
ZONES = st.integers(-14 * 60, 14 * 60).map(lambda m: dt.timezone(dt.timedelta(minutes=m)))


@settings(max_examples=200)
@given(
    MOMENTS, st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%B %d, %Y %I:%M:%S %p"])
)
def test_a_time_reads_as_written(moment, form):
    expected = moment.replace(microsecond=0, tzinfo=dt.UTC).timestamp()
    assert to_seconds(moment.strftime(form), Notation(date_order="dmy")) == expected


@given(MOMENTS, st.none() | ZONES, st.sampled_from("T "))
def test_a_time_reads_the_same_alone_and_in_a_column(moment, zone, separator):
    expected = pytest.approx(moment.replace(tzinfo=zone or dt.UTC).timestamp(), abs=1e-5)
    moment = moment.replace(tzinfo=zone)
    text = moment.isoformat(separator)
    assert to_seconds(text, PLAIN) == to_seconds(moment, PLAIN) == expected
    for column in (pa.array([text, None]), pa.array([moment, None])):
        seconds, missing = plain_times(column, PLAIN)
        assert seconds == expected
        assert math.isnan(missing)


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64(), pa.timestamp("s"), pa.timestamp("ns")])
def test_every_arrow_type_of_time_is_read_in_its_own_unit(kind):
    column = pa.array([dt.date(1970, 1, 3)]).cast(kind)
    assert plain_times(column, PLAIN).tolist() == [2 * 24 * 60 * 60]


@pytest.mark.parametrize("text", ["2023-02-29", "2023-13-01", "2023-01-01T24:00", "2023-01-01T10"])
def test_a_column_accepts_no_time_that_is_refused_alone(text):
    assert plain_times(pa.array(["2023-01-01", text]), PLAIN) is None
    with pytest.raises(CellError):
        to_seconds(text, PLAIN)


@pytest.mark.parametrize("infinity", [-(2**63), 2**63 - 1])
def test_a_database_infinity_is_not_taken_for_a_missing_time(infinity):
    assert plain_times(pa.array([0, None, infinity], pa.timestamp("us")), PLAIN) is None


@given(MOMENTS)
def test_calendar_parts_run_from_minus_two_to_two(moment):
    moment = moment.replace(microsecond=0, tzinfo=dt.UTC)
    hours = moment.hour + moment.minute / 60 + moment.second / 3600
    shares = [(moment.month - 1) / 11, (moment.day - 1) / 30, moment.weekday() / 6, hours / 24]
    parts, missing = calendar_parts(np.array([moment.timestamp(), np.nan])).T
    assert parts == pytest.approx(4 * np.array(shares) - 2)
    assert np.isnan(missing).all()
