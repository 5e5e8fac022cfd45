"""The text at /metrics: every worker's counters, and the state of the models and their drift."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hdenet.api import metrics
from hdenet.api.registry import Registry
from hdenet.api.served import Served
from hdenet.api.settings import Settings
from hdenet.atomic import replacing
from hdenet.model import drift, names
from hdenet.model.providers import CPU, has_nvidia_driver


class Exposition(Collector):
    def __init__(self, registry: Registry, settings: Settings, shared: Path | None) -> None:
        self._registry, self._settings, self._shared = registry, settings, shared
        self._muted = set(map(names.fold, settings.drift_mute))
        self._counted: dict[Served, drift.Counts | int] = {}
        self._recent: dict[Served, drift.Counts] = {}
        self._lock = threading.Lock()

    def text(self) -> bytes:
        self.publish()
        own = CollectorRegistry(auto_describe=False)
        own.register(self)
        if self._shared is None:
            return generate_latest(REGISTRY) + generate_latest(own)
        self._forget_dead_workers(self._shared)
        multiprocess.MultiProcessCollector(own, str(self._shared))
        return generate_latest(own)

    def publish(self) -> None:
        """Bring this worker's counts up to date, where the other workers can read them."""
        with self._lock:
            metrics.count_noted()
            current = list(self._registry.models.values())
            recent = {}
            for served in {*current, *self._counted}:
                counts, total = served.drift.counts()
                self._count_unusual(served, total - self._counted.pop(served, 0))
                path = self._drift_file(served, os.getpid())
                if served not in current:
                    if path and not any(self._drift_file(s, os.getpid()) == path for s in current):
                        path.unlink(missing_ok=True)
                    continue
                self._counted[served], recent[served] = total, counts
                if path and not np.array_equal(counts, self._recent.get(served, ())):
                    with replacing(path) as file:
                        file.write(counts.tobytes())
            self._recent = recent

    def collect(self) -> Iterator[Metric]:
        registry = self._registry
        info = _gauge("model_info", "Each model being served.", "model", "version", "provider")
        failed = _gauge("model_load_failed", "1 while a model's newest file is refused.", "model")
        fallback = _gauge("cpu_fallback", "1 if a model runs on the CPU beside a GPU.", "model")
        has_gpu = self._settings.device == "auto" and has_nvidia_driver()
        for name, served in registry.models.items():
            provider = served.model.session.provider
            info.add_metric([name, served.model.version, provider], 1)
            fallback.add_metric([name], has_gpu and provider == CPU)
        for name in {**registry.models, **registry.failures}:
            failed.add_metric([name], name in registry.failures)
        yield from (info, failed, fallback)
        yield from self._collect_drift()

    def _collect_drift(self) -> Iterator[Metric]:
        labels = ("model", "version", "column", "kind")
        rows = _gauge("drift_recent_rows", "Recent rows in each bin.", *labels, "bin")
        shares = _gauge("drift_training_share", "Training's share of each bin.", *labels, "bin")
        index = _gauge("drift_psi", "PSI of recent rows; absent while there are too few.", *labels)
        alerts = _gauge("drift_alerting", "0 for time columns and muted ones, else 1.", *labels)
        noise = _gauge("drift_noise", "The PSI that a small training table may cause.", *labels)
        least = _gauge("drift_min_rows", "Fewest recent rows to judge drift on.", "model")
        for served, counts in self._recent.items():
            counts = self._with_other_workers(served, counts)
            is_enough = counts[0].sum() >= self._settings.drift_min_rows
            scores = drift.psi(counts, served.drift.expected) if is_enough else None
            least.add_metric([served.name], self._settings.drift_min_rows)
            for j, column in self._watched(served):
                where = [served.name, served.model.version, column.name, column.kind]
                is_muted = column.kind == "time" or names.fold(column.name) in self._muted
                alerts.add_metric(where, not is_muted)
                noise.add_metric(where, served.drift.noise[j])
                if scores is not None:
                    index.add_metric(where, scores[j])
                for i, label in column.bins.items():
                    rows.add_metric([*where, label], counts[j, i])
                    shares.add_metric([*where, label], served.drift.expected[j, i])
        yield from (rows, shares, index, alerts, noise, least)

    def _watched(self, served: Served) -> list[tuple[int, drift.Watched]]:
        *columns, prediction = enumerate(served.drift.watched)
        return [*columns[: self._settings.drift_max_columns], prediction]

    def _count_unusual(self, served: Served, fresh: drift.Counts) -> None:
        for j, column in self._watched(served)[:-1]:
            for i in (drift.MISSING, drift.UNUSUAL):
                if fresh[j, i]:
                    counter = metrics.UNUSUAL_CELLS.labels(served.name, column.name, column.bins[i])
                    counter.inc(int(fresh[j, i]))

    def _drift_file(self, served: Served, pid: int | str) -> Path | None:
        key = hashlib.sha256(f"{served.name}/{served.model.version}".encode()).hexdigest()[:16]
        return self._shared and self._shared / f"drift_{key}_{pid}.bin"

    def _with_other_workers(self, served: Served, counts: drift.Counts) -> drift.Counts:
        pattern = self._drift_file(served, "*")
        if pattern is None:
            return counts
        total = np.zeros_like(counts)
        for path in pattern.parent.glob(pattern.name):
            with suppress(FileNotFoundError):
                total += np.frombuffer(path.read_bytes(), np.int64).reshape(counts.shape)
        return total

    @staticmethod
    def _forget_dead_workers(shared: Path) -> None:
        """A dead worker's counters stay in the totals; its gauges and recent rows must go."""
        for path in [*shared.glob("gauge_live*.db"), *shared.glob("drift_*.bin")]:
            if os.name == "posix":
                try:
                    os.kill(int(path.stem.rpartition("_")[2]), 0)
                except OSError:
                    path.unlink(missing_ok=True)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"hdenet_{name}", meaning, labels=labels)
