"""Time zones: what a place's clocks show at an instant."""

import functools
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from hdenet.errors import HdenetError, quote

Floats = NDArray[np.float64]

DAY = 86_400.0
YEAR = 365.25 * DAY
EARLIEST, LATEST = -1968 * YEAR, 8029 * YEAR  # within the years 1 to 9999

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OFFSET = re.compile(r"[+-](?:[01]\d|2[0-3]):[0-5]\d")


@functools.cache
def find_zone(name: str) -> tzinfo:
    """A zone of the IANA database, or a fixed offset such as +05:30."""
    if _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(name[1:3]), minutes=int(name[4:]))
        return timezone(-offset if name[0] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise HdenetError(
            f"unknown time zone {quote(name)}; name one as in Europe/Berlin, UTC or +05:30"
        ) from None


def offset_at(instant: float, zone: str) -> float:
    """The seconds by which the zone's clocks are ahead of UTC."""
    if zone == "UTC":
        return 0.0
    moment = _EPOCH + timedelta(seconds=min(max(instant, EARLIEST), LATEST))
    return (moment.astimezone(find_zone(zone)).utcoffset() or timedelta()).total_seconds()


def offsets_at(instants: Floats, zone: str) -> Floats:
    """`offset_at` for many instants, asked singly only on days when clocks change. 0 for NaN."""
    if zone == "UTC":
        return np.zeros(len(instants))
    days, day_of = np.unique(np.nan_to_num(instants // DAY), return_inverse=True)
    at_start, at_end = (
        np.array([offset_at(day * DAY, zone) for day in (days + later).tolist()])
        for later in (0, 1)
    )
    offsets: Floats = at_start[day_of]
    changing = np.flatnonzero((at_start != at_end)[day_of] & ~np.isnan(instants))
    offsets[changing] = [offset_at(instant, zone) for instant in instants[changing].tolist()]
    return offsets
