"""Drift as metrics: each model's recent rows, added up over the workers through their folder."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from prometheus_client.core import Metric

from hdenet.atomic import replacing
from hdenet.model import drift, names
from hdenet.serving import metrics
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.metrics import gauge
from hdenet.serving.registry import Registry
from hdenet.serving.settings import Settings

FILES = "drift_*.bin"
"""Each name ends in its worker's process id."""


class DriftMetrics:
    def __init__(self, registry: Registry, settings: Settings, shared: Path | None) -> None:
        self._registry, self._settings, self._shared = registry, settings, shared
        self._muted = set(map(names.fold, settings.drift_mute))
        self._counted: dict[LoadedModel, drift.Counts | int] = {}
        self._recent: dict[LoadedModel, drift.Counts] = {}
        self._lock = threading.Lock()

    def publish(self) -> None:
        """Bring this worker's counts up to date, where the other workers can read them."""
        with self._lock:
            metrics.count_noted()
            current = list(self._registry.models.values())
            recent = {}
            for model in {*current, *self._counted}:
                counts, total = model.drift.counts()
                self._count_unusual(model, total - self._counted.pop(model, 0))
                path = self._drift_file(model, os.getpid())
                if model not in current:
                    if path and not any(self._drift_file(s, os.getpid()) == path for s in current):
                        path.unlink(missing_ok=True)
                    continue
                self._counted[model], recent[model] = total, counts
                if path and not np.array_equal(counts, self._recent.get(model, ())):
                    with replacing(path) as file:
                        file.write(counts.tobytes())
            self._recent = recent

    def collect(self) -> Iterator[Metric]:
        labels = ("model", "version", "column", "kind")
        rows = gauge("drift_recent_rows", "Recent rows in each bin.", *labels, "bin")
        shares = gauge("drift_training_share", "Training's share of each bin.", *labels, "bin")
        index = gauge("drift_psi", "PSI of recent rows; absent while there are too few.", *labels)
        alerts = gauge("drift_alerting", "0 for time columns and muted ones, else 1.", *labels)
        noise = gauge("drift_noise", "The PSI that a small training table may cause.", *labels)
        least = gauge("drift_min_rows", "Fewest recent rows to judge drift on.", "model")
        for model, counts in self._recent.items():
            counts = self._with_other_workers(model, counts)
            is_enough = counts[0].sum() >= self._settings.drift_min_rows
            scores = drift.psi(counts, model.drift.expected) if is_enough else None
            least.add_metric([model.name], self._settings.drift_min_rows)
            for j, column in self._watched(model):
                where = [model.name, model.version, column.name, column.kind]
                is_muted = column.kind == "time" or names.fold(column.name) in self._muted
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

    def _drift_file(self, model: LoadedModel, pid: int | str) -> Path | None:
        key = hashlib.sha256(f"{model.name}/{model.version}".encode()).hexdigest()[:16]
        return self._shared and self._shared / f"drift_{key}_{pid}.bin"

    def _with_other_workers(self, model: LoadedModel, counts: drift.Counts) -> drift.Counts:
        pattern = self._drift_file(model, "*")
        if pattern is None:
            return counts
        total = np.zeros_like(counts)
        for path in pattern.parent.glob(pattern.name):
            with suppress(FileNotFoundError):
                total += np.frombuffer(path.read_bytes(), np.int64).reshape(counts.shape)
        return total
