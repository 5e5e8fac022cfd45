"""One version of a model, ready for traffic."""

import functools
from time import perf_counter

from hdenet.cells.arrays import Floats
from hdenet.model.compiled import CompiledModel
from hdenet.model.drift import DriftCounter
from hdenet.model.examples import example_row
from hdenet.model.predictions import Predictions
from hdenet.serving import metrics
from hdenet.serving.answered import Source
from hdenet.serving.history import History
from hdenet.serving.settings import Settings
from hdenet.serving.validation import RowValidator


class LoadedModel:
    """A request keeps the one it began with, so a reload never changes a model under it."""

    def __init__(self, name: str, data: bytes, settings: Settings, history: History) -> None:
        self.name = name
        self.compiled = compiled = CompiledModel(data, settings.device, settings.n_threads)
        self.version, self.schema = compiled.version, compiled.schema
        self.source = Source(name, self.version, compiled.card)
        self.is_logged = settings.prediction_log is not None
        self.validator = RowValidator(self.schema, compiled.encoder, strict=settings.strict)
        self.drift = DriftCounter(compiled.card, settings.drift_window)
        self.note_call_by_position = functools.cache(
            functools.partial(history.note_call_by_position, name)
        )
        self.request_seconds = metrics.REQUEST_SECONDS.labels(name)
        self._rows, self._batch_rows = metrics.ROWS.labels(name), metrics.BATCH_ROWS.labels(name)
        for status in (200, 500, 503):  # a rate needs the zero before the first event
            metrics.requests(name, status)

    def predict(self, values: Floats) -> Predictions:
        """Run one batch through onnxruntime, and count it."""
        started = perf_counter()
        predictions = self.compiled.predict(values)
        self.drift.observe(values, predictions)
        self._rows.inc(len(values))
        self._batch_rows.note(len(values))
        metrics.INFERENCE.note(perf_counter() - started)
        return predictions

    def describe(self) -> dict[str, object]:
        return {
            "name": self.name,
            "provider": self.compiled.session.provider,
            **self.compiled.describe(),
            "example": example_row(self.schema),
        }
