"""The text at /metrics: every worker's counters, and the state of the models and their drift."""

import threading
from collections.abc import Iterator

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from hdenet.serving import metrics
from hdenet.serving.drift import DriftMetrics
from hdenet.serving.keys import Keys
from hdenet.serving.metrics import as_histograms, gauge
from hdenet.serving.registry import Registry
from hdenet.serving.settings import Settings
from hdenet.serving.snapshot import Snapshot
from hdenet.serving.workers import Link


class Exposition(Collector):
    def __init__(
        self, registry: Registry, keys: Keys, settings: Settings, link: Link | None
    ) -> None:
        self._registry, self._keys, self._link = registry, keys, link
        self._drift = DriftMetrics(registry, settings)
        self._lock = threading.Lock()

    def text(self) -> bytes:
        return generate_latest(self)

    def count(self) -> Snapshot:
        """Bring the counters up to date with what requests have noted."""
        with self._lock:
            metrics.count_noted()
            return Snapshot(recent_rows=self._drift.recent_rows())

    def snapshot(self) -> Snapshot:
        """Among several workers, the library's own metrics of one process would mislead."""
        snapshot = self.count()
        prefix = "hdenet_" if self._link else ""
        snapshot.families = [f for f in REGISTRY.collect() if f.name.startswith(prefix)]
        snapshot.states = self._states()
        return snapshot

    def collect(self) -> Iterator[Metric]:
        totals = (self._link and self._link.totals()) or self.snapshot()
        yield from as_histograms(totals.families)
        yield from totals.states
        yield from self._drift.collect(totals.recent_rows)

    def _states(self) -> list[Metric]:
        registry = self._registry
        info = gauge("model_info", "Each model being served.", "model", "version", "provider")
        failed = gauge("model_load_failed", "1 while a model's newest file is refused.", "model")
        fallback = gauge("cpu_fallback", "1 if a model gave up CUDA for the CPU.", "model")
        for name, model in registry.models.items():
            provider = model.compiled.session.provider
            info.add_metric([name, model.version, provider], 1)
            fallback.add_metric([name], model.compiled.session.fallback is not None)
        for name in {**registry.models, **registry.failures}:
            failed.add_metric([name], name in registry.failures)
        keys = gauge("key_file_failed", "1 while the API key file is unreadable or empty.")
        keys.add_metric([], self._keys.failure is not None)
        return [info, failed, fallback, keys]
