"""The cycles in a time, as further inputs of the network."""

from typing import get_args

import numpy as np

from hdenet.model.cells import Floats
from hdenet.model.schema import TimePart
from hdenet.model.zones import DAY

PARTS: tuple[TimePart, ...] = get_args(TimePart)
_LAST_MONTH, _LAST_DAY = np.timedelta64(11, "M"), np.timedelta64(30, "D")


def calendar_parts(seconds: Floats) -> Floats:
    """Each of `PARTS`, along a new first axis, spread evenly over -2 to 2. NaN stays."""
    days = np.floor(seconds / DAY)
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    shares = {
        "month": (months - months.astype("datetime64[Y]")) / _LAST_MONTH,
        "day": (dates - months) / _LAST_DAY,
        "weekday": (days + 3) % 7 / 6,  # 1970 began on a Thursday
        "hour": (seconds - days * DAY) / DAY,
    }
    parts: Floats = np.array([shares[part] for part in PARTS])
    return 4 * parts - 2
