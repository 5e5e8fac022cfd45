"""Drift as metrics, from each model's recent rows."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from hdenet.model import drift, names
from hdenet.serving import metrics
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.metrics import gauge
from hdenet.serving.registry import Registry
from hdenet.serving.settings import Settings

RecentRows = dict[tuple[str, str], drift.Counts]


class DriftMetrics:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry, self._settings = registry, settings
        self._muted = set(map(names.fold, settings.drift_mute))
        self._counted: dict[LoadedModel, drift.Counts | int] = {}

    def recent_rows(self) -> RecentRows:
        """This worker's, which also brings the counters of unusual cells up to date."""
        current = list(self._registry.models.values())
        recent = {}
        for model in {*current, *self._counted}:
            counts, total = model.drift.counts()
            self._count_unusual(model, total - self._counted.pop(model, 0))
            if model in current:
                self._counted[model], recent[model.name, model.version] = total, counts
        return recent

    def collect(self, recent: RecentRows) -> Iterator[Metric]:
        labels = ("model", "version", "column", "kind")
        rows = gauge("drift_recent_rows", "Recent rows in each bin.", *labels, "bin")
        shares = gauge("drift_training_share", "Training's share of each bin.", *labels, "bin")
        index = gauge("drift_psi", "PSI of recent rows; absent while there are too few.", *labels)
        alerts = gauge("drift_alerting", "0 for time columns and muted ones, else 1.", *labels)
        noise = gauge("drift_noise", "The PSI that a small training table may cause.", *labels)
        least = gauge("drift_min_rows", "Fewest recent rows to judge drift on.", "model")
        for model in self._registry.models.values():
            if (counts := recent.get((model.name, model.version))) is None:
                continue
            is_enough = counts[0].sum() >= self._settings.drift_min_rows
            scores = drift.psi(counts, model.drift.expected) if is_enough else None
            least.add_metric([model.name], self._settings.drift_min_rows)
            for j, column in self._watched(model):
                where = [model.name, model.version, column.name, column.kind]
                is_muted = not column.alerts or names.fold(column.name) in self._muted
                alerts.add_metric(where, not is_muted)
                noise.add_metric(where, model.drift.noise[j])
                if scores is not None:
                    index.add_metric(where, scores[j])
                for i, label in column.bins.items():
                    rows.add_metric([*where, label], counts[j, i])
                    shares.add_metric([*where, label], model.drift.expected[j, i])
        yield from (rows, shares, index, alerts, noise, least)

    def _watched(self, model: LoadedModel) -> list[tuple[int, drift.Watched]]:
        *columns, prediction = enumerate(model.drift.watched)
        return [*columns[: self._settings.drift_max_columns], prediction]

    def _count_unusual(self, model: LoadedModel, fresh: drift.Counts) -> None:
        for j, column in self._watched(model)[:-1]:
            for i in (drift.MISSING, drift.UNUSUAL):
                if fresh[j, i]:
                    counter = metrics.UNUSUAL_CELLS.labels(model.name, column.name, column.bins[i])
                    counter.inc(int(fresh[j, i]))
