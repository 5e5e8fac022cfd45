"""The text at /metrics: every worker's counters, and the state of the models and their drift."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prometheus_client import REGISTRY, generate_latest, multiprocess
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from hdenet.model.providers import CPU, has_nvidia_driver
from hdenet.serving import drift
from hdenet.serving.metrics import as_histograms, gauge
from hdenet.serving.registry import Registry
from hdenet.serving.settings import Settings


class Exposition(Collector):
    def __init__(self, registry: Registry, settings: Settings, shared: Path | None) -> None:
        self._registry, self._settings, self._shared = registry, settings, shared
        self.drift = drift.DriftMetrics(registry, settings, shared)

    def text(self) -> bytes:
        self.drift.publish()
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        counters: Any = REGISTRY
        if self._shared:
            _forget_dead_workers(self._shared)
            counters = multiprocess.MultiProcessCollector(None, str(self._shared))
        yield from as_histograms(counters.collect())
        registry = self._registry
        info = gauge("model_info", "Each model being served.", "model", "version", "provider")
        failed = gauge("model_load_failed", "1 while a model's newest file is refused.", "model")
        fallback = gauge("cpu_fallback", "1 if a model runs on the CPU beside a GPU.", "model")
        has_gpu = self._settings.device == "auto" and has_nvidia_driver()
        for name, model in registry.models.items():
            provider = model.compiled.session.provider
            info.add_metric([name, model.version, provider], 1)
            fallback.add_metric([name], has_gpu and provider == CPU)
        for name in {**registry.models, **registry.failures}:
            failed.add_metric([name], name in registry.failures)
        yield from (info, failed, fallback)
        yield from self.drift.collect()


def _forget_dead_workers(shared: Path) -> None:
    """A dead worker's counters stay in the totals; its gauges and recent rows must go."""
    for path in shared.glob(drift.FILES) if os.name == "posix" else ():
        pid = int(path.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except OSError:
            with suppress(FileNotFoundError):  # another worker is doing the same
                multiprocess.mark_process_dead(pid, str(shared))
                path.unlink()
