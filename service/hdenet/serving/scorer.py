"""A request's pipeline: read, validate, encode, batch, run the graph, explain, write."""

from time import perf_counter
from typing import TypeVar

from hdenet.model.cell_checks import Encoded
from hdenet.model.predictions import Predictions
from hdenet.serving import metrics
from hdenet.serving.batcher import MAX_BATCH_ROWS
from hdenet.serving.executors import Executors
from hdenet.serving.helper_process import HelperProcess
from hdenet.serving.job import Job, LongParseError
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.settings import Settings

Reply = TypeVar("Reply")

_SMALL_BODY = 128 << 10
"""Even a body of the slowest cells, written-out dates, then holds the event loop only briefly."""


class Scorer:
    def __init__(self, settings: Settings, helper: HelperProcess | None) -> None:
        self.executors = Executors(settings)
        self._helper = helper

    async def score(self, model: LoadedModel, job: Job[Reply]) -> Reply:
        """Every protocol's predictions come from here.

        A small job stays on the event loop, where a thread would cost more than its work, and
        shares a batch with those that arrived with it. Any other takes the same steps in a thread.
        """
        encoded, size = None, len(job.body)
        if size <= _SMALL_BODY and not job.explain:
            encoded = self._read(model, job)
            if len(encoded.values) <= MAX_BATCH_ROWS:
                predictions = await model.batcher.submit(encoded.values)
                return _write(model, job, encoded, predictions)

        def alone() -> Reply:
            rows = encoded or self._read(model, job)
            return _write(model, job, rows, model.predict(rows.values))

        return await self.executors.run(alone, size, explains=job.explain)

    def _read(self, model: LoadedModel, job: Job[Reply]) -> Encoded:
        """Bytes to columns, Pydantic's verdict on them, and the encoder's numbers."""
        started = perf_counter()
        try:
            rows = job.read(model.compiled.encoder, may_block=self._helper is None)
            encoded = model.validator.encode(rows, keep_going=job.keep_going)
        except LongParseError:
            assert self._helper is not None
            encoded = self._helper.read(model.schema, job)
        job.body = b""
        metrics.DECODE.observe(perf_counter() - started)
        return encoded


def _write(model: LoadedModel, job: Job[Reply], rows: Encoded, predictions: Predictions) -> Reply:
    started = perf_counter()
    predictions = model.compiled.complete(predictions, rows, explained=job.explain)
    if job.explain:
        metrics.EXPLAIN.observe(perf_counter() - started)
        started = perf_counter()
    reply = job.write(predictions, model)
    metrics.ENCODE.observe(perf_counter() - started)
    return reply
