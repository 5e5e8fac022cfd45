"""One version of a model, ready for traffic."""

import time
import weakref

import orjson

from hdenet.api import metrics
from hdenet.api.batcher import Batcher
from hdenet.api.intake import Intake
from hdenet.api.json_replies import JsonWriter
from hdenet.api.settings import Settings
from hdenet.cores import usable_cores
from hdenet.model.cells import Floats
from hdenet.model.compiled import CompiledModel
from hdenet.model.drift import DriftCounter
from hdenet.model.examples import example_row
from hdenet.model.predictions import Predictions


def threads_per_worker(settings: Settings) -> int:
    return max(1, usable_cores() // settings.workers)


class Served:
    """A request keeps the `Served` it began with, so a reload never changes a model under it."""

    def __init__(self, name: str, data: bytes, settings: Settings) -> None:
        self.name = name
        self.model = model = CompiledModel(data, settings.device, threads_per_worker(settings))
        self.intake = Intake(model.schema, settings)
        # A strong reference back to `self` would keep a replaced model in memory.
        myself = weakref.proxy(self)
        self.batcher = Batcher(lambda values: myself.predict(values))
        self.drift = DriftCounter(model.card, settings.drift_window)
        self.json_writer = JsonWriter(model.schema.target)
        self.json_identity = orjson.dumps({"model": name, "version": model.version})[:-1]
        self.request_seconds = metrics.REQUEST_SECONDS.labels(name)
        self._rows, self._batch_rows = metrics.ROWS.labels(name), metrics.BATCH_ROWS.labels(name)
        for status in (200, 500, 503):  # a rate needs the zero before the first event
            metrics.requests(name, status)

    def predict(self, values: Floats) -> Predictions:
        """Score and count one batch."""
        started = time.perf_counter()
        predictions = self.model.predict(values)
        self.drift.observe(values, predictions)
        self._rows.inc(len(values))
        self._batch_rows.note(len(values))
        metrics.INFERENCE.note(time.perf_counter() - started)
        return predictions

    def describe(self) -> dict[str, object]:
        return {
            "name": self.name,
            "provider": self.model.session.provider,
            **self.model.describe(),
            "example": example_row(self.model.schema),
        }
