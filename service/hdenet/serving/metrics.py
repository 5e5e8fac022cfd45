"""Prometheus metrics. A label holds a served model's own names, never text from a request."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Counter, Gauge, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric

NO_MODEL = ""
PEAK_SECONDS = 30
"""How long the queue's gauges hold a peak, so that it is still there at the next scrape."""
_SECONDS = [
    *(50e-6, 100e-6, 200e-6, 350e-6, 500e-6, 1e-3, 2e-3, 3.5e-3, 5e-3, 0.01, 0.025, 0.05),
    *(0.1, 0.25, 0.5, 1, 2.5, 10),
]
_ROWS = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16_384, 65_536]
_SHARES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 2, 5]

disable_created_metrics()


class Samples:
    """One histogram's samples, noted now and counted later, since `observe` is slow."""

    def __init__(self, counter: Counter, bounds: Sequence[float], label: str) -> None:
        self._bounds = bounds
        self._parts = [counter.labels(label, part) for part in (*map(float, bounds), "+Inf", "sum")]
        self._noted: list[float] = []
        self.note = self._noted.append

    def count_noted(self) -> None:
        samples = np.array(self._noted[:], float)
        del self._noted[: len(samples)]  # other threads may have added more
        self.count(samples)

    def count(self, samples: NDArray[np.float64]) -> None:
        counts = np.bincount(np.searchsorted(self._bounds, samples))
        for i in np.flatnonzero(counts):
            self._parts[i].inc(int(counts[i]))
        self._parts[-1].inc(float(samples.sum()))


class Histogram:
    """Kept as a counter for each bucket, so that workers add up; `as_histograms` shows it."""

    def __init__(self, name: str, meaning: str, label: str, bounds: Sequence[float]) -> None:
        self._counter, self._bounds = Counter(name, meaning, [label, "le"]), bounds
        self.label = label
        self.children: dict[str, Samples] = {}
        _histograms[name] = self

    def labels(self, label: str) -> Samples:
        if label not in self.children:
            self.children[label] = Samples(self._counter, self._bounds, label)
        return self.children[label]


_histograms: dict[str, Histogram] = {}

REQUESTS = Counter("hdenet_requests", "Prediction requests answered.", ["model", "status"])
ROWS = Counter("hdenet_rows", "Rows scored.", ["model"])
REQUEST_SECONDS = Histogram(
    "hdenet_request_seconds", "From a request's headers to its reply.", "model", _SECONDS
)
_STAGE_SECONDS = Histogram(
    "hdenet_stage_seconds", "Time in each stage of a request.", "stage", _SECONDS
)
DECODE, INFERENCE, EXPLAIN, ENCODE, QUEUE = (
    _STAGE_SECONDS.labels(stage) for stage in ("decode", "inference", "explain", "encode", "queue")
)
BATCH_ROWS = Histogram("hdenet_batch_rows", "Rows in each batch.", "model", _ROWS)
QUEUE_REQUESTS = Gauge(
    "hdenet_queue_requests",
    f"Most requests in flight in the last {PEAK_SECONDS} seconds.",
)
QUEUE_BYTES = Gauge(
    "hdenet_queue_bytes",
    f"Most body bytes in flight in the last {PEAK_SECONDS} seconds.",
)
RELOADS = Counter("hdenet_reloads", "Changed model files, by outcome.", ["model", "outcome"])
UNUSUAL_CELLS = Counter(
    "hdenet_unusual_cells",
    "Cells scored that were missing, unknown or out_of_range.",
    ["model", "column", "kind"],
)
LOG_ROWS = Counter(
    "hdenet_prediction_log_rows", "Rows for the prediction log: written or dropped.", ["outcome"]
)
SHADOW_ROWS = Counter(
    "hdenet_shadow_rows",
    "The default model's rows that the shadow scored, failed on or shed.",
    ["shadow", "outcome"],
)
SHADOW_AGREEING = Counter(
    "hdenet_shadow_agreeing_rows", "Rows on which the shadow agreed.", ["shadow"]
)
SHADOW_DIFFERENCE = Histogram(
    "hdenet_shadow_difference", "How far the shadow's answer was, in each row.", "shadow", _SHARES
)


@functools.cache
def requests(model: str, status: int) -> Counter:
    return REQUESTS.labels(model, status)


# `rate` misses the requests that a series already counts when it is first scraped.
requests(NO_MODEL, 401)
requests(NO_MODEL, 404)


def count_noted() -> None:
    """Bring the histograms up to date. One thread at a time may."""
    for histogram in _histograms.values():
        for samples in list(histogram.children.values()):
            samples.count_noted()


def as_histograms(families: Iterable[Metric]) -> Iterator[Metric]:
    """The same metrics, with each histogram's counters put together."""
    for family in families:
        if (histogram := _histograms.get(family.name)) is None:
            yield family
            continue
        parts: dict[str, dict[str, float]] = {}
        for sample in family.samples:
            parts.setdefault(sample.labels[histogram.label], {})[sample.labels["le"]] = sample.value
        whole = HistogramMetricFamily(family.name, family.documentation, labels=[histogram.label])
        for label, counts in parts.items():
            total, bounds = counts.pop("sum", 0), sorted(counts, key=float)
            below = accumulate(counts[bound] for bound in bounds)
            whole.add_metric([label], list(zip(bounds, below, strict=True)), total)
        yield whole


def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"hdenet_{name}", meaning, labels=labels)
