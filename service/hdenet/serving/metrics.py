"""Prometheus metrics. A label holds a served model's own names, never text from a request."""

import functools

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily

NO_MODEL = ""
_SECONDS = [
    *(50e-6, 100e-6, 200e-6, 350e-6, 500e-6, 1e-3, 2e-3, 3.5e-3, 5e-3, 0.01, 0.025, 0.05),
    *(0.1, 0.25, 0.5, 1, 2.5, 10),
]
_ROWS = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16_384, 65_536]

disable_created_metrics()


REQUESTS = Counter("hdenet_requests", "Prediction requests answered.", ["model", "status"])
ROWS = Counter("hdenet_rows", "Rows scored.", ["model"])
REQUEST_SECONDS = Histogram(
    "hdenet_request_seconds", "From a request's headers to its reply.", ["model"], buckets=_SECONDS
)
_STAGE_SECONDS = Histogram(
    "hdenet_stage_seconds", "Time in each stage of a request.", ["stage"], buckets=_SECONDS
)
DECODE, INFERENCE, EXPLAIN, ENCODE, QUEUE = (
    _STAGE_SECONDS.labels(stage) for stage in ("decode", "inference", "explain", "encode", "queue")
)
BATCH_ROWS = Histogram("hdenet_batch_rows", "Rows in each batch.", ["model"], buckets=_ROWS)
QUEUE_REQUESTS = Gauge(
    "hdenet_queue_requests",
    "Most requests in flight in the last second.",
    multiprocess_mode="livesum",
)
QUEUE_BYTES = Gauge(
    "hdenet_queue_bytes",
    "Most body bytes in flight in the last second.",
    multiprocess_mode="livesum",
)
RELOADS = Counter("hdenet_reloads", "Changed model files, by outcome.", ["model", "outcome"])
UNUSUAL_CELLS = Counter(
    "hdenet_unusual_cells",
    "Cells scored that were missing, unknown or out_of_range.",
    ["model", "column", "kind"],
)


@functools.cache
def requests(model: str, status: int) -> Counter:
    return REQUESTS.labels(model, status)


def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"hdenet_{name}", meaning, labels=labels)
