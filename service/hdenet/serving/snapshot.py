"""One worker's metrics at a moment, in a form that adds up over workers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import add

from prometheus_client.core import Metric

from hdenet.model.drift import Counts


@dataclass
class Snapshot:
    families: list[Metric] = field(default_factory=list)
    """Counters, and gauges that add up."""
    states: list[Metric] = field(default_factory=list)
    """Gauges that are 1 if that is so of any worker."""
    recent_rows: dict[tuple[str, str], Counts] = field(default_factory=dict)
    """For each model's name and version."""

    def after_death(self) -> "Snapshot":
        """A dead worker's counters stay in the totals; its gauges and recent rows must go."""
        return Snapshot([family for family in self.families if family.type == "counter"])


def add_up(snapshots: Sequence[Snapshot]) -> Snapshot:
    total = Snapshot(
        _merged((family for snapshot in snapshots for family in snapshot.families), add),
        _merged((family for snapshot in snapshots for family in snapshot.states), max),
    )
    for snapshot in snapshots:
        for model, counts in snapshot.recent_rows.items():
            total.recent_rows[model] = counts + total.recent_rows.get(model, 0)
    return total


def _merged(parts: Iterable[Metric], merge: Callable[[float, float], float]) -> list[Metric]:
    families: dict[str, Metric] = {}
    values: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}
    for family in parts:
        families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
        for sample in family.samples:
            key = family.name, sample.name, tuple(sample.labels.items())
            values[key] = merge(values.get(key, 0), sample.value)
    for (name, sample_name, labels), value in values.items():
        families[name].add_sample(sample_name, dict(labels), value)
    return list(families.values())
