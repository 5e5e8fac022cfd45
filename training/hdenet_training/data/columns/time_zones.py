"""Reading a training column of times, and finding its zone."""

import zoneinfo
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import mutual_info_score

from hdenet.cells.arrays import Floats
from hdenet.cells.zones import DAY, offset_at, offsets_at
from hdenet.columns import time as times
from hdenet.columns.time import TimeUnit
from hdenet.errors import CellError, listing
from hdenet_training.data.raw_column import RawColumn

_N_CHECKED_INSTANTS, _N_DAYS_AHEAD = 1000, 730
_N_LABEL_BINS, _N_HOUR_BINS = 5, 12


@dataclass
class Times:
    """A column's sample, as seconds on its clocks, and how it was read."""

    seconds: Floats
    zone: str | None
    unit: TimeUnit | None = None
    offsets: list[float] = field(default_factory=list)


def from_cells(raw: RawColumn, zone: str | None, labels: Floats, advice: str) -> Times:
    """Without `zone` the column's own is taken, if it has one."""
    seconds = raw.seconds(advice)
    values, indices, counts = raw.tally
    offsets, named = np.full(len(values), np.nan), set()
    for i in np.flatnonzero(counts).tolist():
        try:
            moment = times.to_moment(values[i], raw.notation)
        except CellError:
            continue
        if isinstance(moment, datetime) and (offset := moment.utcoffset()) is not None:
            offsets[i] = offset.total_seconds()
            named.add(getattr(moment.tzinfo, "key", None))
    seconds, offsets = seconds[raw.sample], offsets[indices[raw.sample]]
    is_instant = ~np.isnan(offsets)
    if not is_instant.any():
        return Times(seconds, zone)
    if zone is None:
        if (is_local := ~is_instant & ~np.isnan(seconds)).any():
            raise raw.error(
                int(raw.sample[is_local.argmax()]),
                "this time has no offset, but others in the column have; name the zone of such "
                "times with --timezone, as in --timezone Europe/Berlin",
            )
        instants, seen = seconds[is_instant], np.unique(offsets[is_instant]).tolist()
        zone = named.pop() if len(named) == 1 else None
        fitting = [zone] if zone else _fitting_zones(instants, offsets[is_instant])
        if not fitting and _follow_own_clocks(labels[raw.sample], seconds, offsets):
            return Times(seconds + offsets, None, offsets=seen)
        if len(fitting) != 1:
            raise raw.error(
                None,
                f"has the offsets {listing(map(_offset_name, seen))}, which do not tell one zone; "
                "name the zone in which to take its hours and weekdays, as in --timezone "
                f"{[*fitting, 'UTC'][0]}",
            )
        zone = fitting[0]
    return Times(seconds + is_instant * offsets_at(seconds, zone), zone)


def _follow_own_clocks(labels: Floats, instants: Floats, offsets: Floats) -> bool:
    """Whether the rows come from several places, and each one's local hour is what matters.

    No single zone could then give right answers.
    """
    present = ~np.isnan(instants)
    levels = rankdata(labels[present], "min") * _N_LABEL_BINS // (present.sum() + 1)
    if len(np.unique(labels[present])) <= _N_LABEL_BINS:
        levels = np.unique(labels[present], return_inverse=True)[1]
    local, universal = (
        2 * len(levels) * mutual_info_score(levels, (clock % DAY * _N_HOUR_BINS // DAY).astype(int))
        for clock in ((instants + offsets)[present], instants[present])
    )
    # By chance alone, each is chi-squared.
    n_degrees = (_N_HOUR_BINS - 1) * (len(np.unique(levels)) - 1)
    return bool(local - universal > 4 * (4 * n_degrees) ** 0.5)


def _fitting_zones(instants: Floats, offsets: Floats) -> list[str]:
    """The zones whose clocks had these offsets; of those that go on agreeing, only one."""
    if np.ptp(offsets) == 0:
        return ["UTC" if offsets[0] == 0 else _offset_name(offsets[0])]
    order = np.argsort(instants)
    instants, offsets = instants[order], offsets[order]
    changes = np.flatnonzero(np.diff(offsets))[:_N_CHECKED_INSTANTS]
    spread = range(0, len(order), len(order) // _N_CHECKED_INSTANTS + 1)
    checked = [*changes, *(changes + 1), *spread]
    pairs = list(zip(instants[checked].tolist(), offsets[checked].tolist(), strict=True))
    fitting = [
        zone
        for zone in sorted(zoneinfo.available_timezones())
        if "/" in zone and all(offset_at(instant, zone) == offset for instant, offset in pairs)
    ]
    regions = Counter(zone.partition("/")[0] for zone in fitting)
    fitting.sort(key=lambda zone: -regions[zone.partition("/")[0]])
    ahead = instants[-1] + DAY * np.arange(_N_DAYS_AHEAD)
    by_future: dict[bytes, str] = {}
    for zone in fitting:
        by_future.setdefault(offsets_at(ahead, zone).tobytes(), zone)
    return list(by_future.values())


def _offset_name(offset: float) -> str:
    minutes = round(abs(offset) / 60)
    return f"{'-' if offset < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
