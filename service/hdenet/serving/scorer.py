"""A request's pipeline: parse, batch, validate, encode, run the graph, explain, write."""

import math
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np

from hdenet.model.cell_checks import Encoded
from hdenet.model.predictions import Predictions
from hdenet.serving import metrics
from hdenet.serving.batcher import MAX_BATCH_ROWS, Batcher
from hdenet.serving.executors import HUGE_BODY, Checkpoint, Executors
from hdenet.serving.helper_process import HelperProcess
from hdenet.serving.job import Job, LongParseError, NoRoomError
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.settings import Settings
from hdenet.tables.chunk import Rows

Reply = TypeVar("Reply")

_SMALL_BODY = 128 << 10
"""Even a body of the slowest cells, written-out dates, then holds the event loop only briefly."""
_SMALL_ROOM, _LARGE_ROOM = 2 * _SMALL_BODY, 2 * HUGE_BODY


class _Parsed(NamedTuple):
    rows: Rows
    keep_going: bool
    seconds: float
    interval: float | None


class Scorer:
    def __init__(self, settings: Settings, helper: HelperProcess | None) -> None:
        self.executors = Executors(settings)
        self._batcher = Batcher(_predict)
        self._helper = helper

    async def score(
        self, model: LoadedModel, job: Job[Reply], caller_leaves: Callable[[], Awaitable[None]]
    ) -> Reply:
        """Every protocol's predictions come from here.

        A small job stays on the event loop, where a thread would cost more than its work, and
        shares a batch with those that arrived with it. Any other takes the same steps in a thread.
        A body that proves to stand for more than its size starts again, as a job of that size.
        """
        job.extras.check(model.schema.target)
        size = len(job.body)
        try:
            while True:
                try:
                    parsed = None
                    if size <= _SMALL_BODY and not job.extras.explain:
                        job.room = _SMALL_ROOM
                        parsed = _parse(model, job, may_block=True)
                        if (n_rows := parsed.rows.n_rows) <= MAX_BATCH_ROWS:
                            scored = await self._batcher.submit(model, parsed, n_rows)
                            return _write(model, job, *scored)
                    job.room = _LARGE_ROOM if size <= HUGE_BODY else math.inf
                    alone = partial(self._score_alone, model, job, parsed)
                    return await self.executors.run(
                        alone, size, caller_leaves, explains=job.extras.explain
                    )
                except NoRoomError as error:
                    size = error.n_bytes
        finally:
            job.body = b""  # a thread's queue keeps a cancelled job until its turn

    def _score_alone(
        self, model: LoadedModel, job: Job[Reply], parsed: _Parsed | None, checkpoint: Checkpoint
    ) -> Reply:
        try:
            batch = [parsed or _parse(model, job, may_block=self._helper is None)]
        except LongParseError:
            assert self._helper is not None
            encoded = self._helper.read(model.schema, job)
            checkpoint()
            scored = encoded, model.predict(encoded.values)
        else:
            checkpoint()
            (scored,) = _predict(model, batch)
            del batch
        checkpoint()
        return _write(model, job, *scored, checkpoint)


def _parse(model: LoadedModel, job: Job[Reply], *, may_block: bool) -> _Parsed:
    """From bytes to columns."""
    started = perf_counter()
    rows = job.read(model.compiled.encoder, may_block=may_block)
    job.body = b""
    return _Parsed(rows, job.keep_going, perf_counter() - started, job.extras.interval)


def _predict(model: LoadedModel, batch: Sequence[_Parsed]) -> list[tuple[Encoded, Predictions]]:
    """Pydantic's verdict, the encoder's numbers and the graph's answers, for each request."""
    started = perf_counter()
    encoded = model.validator.encode_each([parsed[:2] for parsed in batch])
    share = (perf_counter() - started) / len(batch)
    values = [part.values for part in encoded]
    predictions = model.predict(values[0] if len(values) == 1 else np.concatenate(values))
    if len(levels := {parsed.interval for parsed in batch}) == 1:  # so once does for them all
        if (level := levels.pop()) is not None:
            predictions.add_interval(level)
        if not model.is_logged:  # the log has an interval even where the caller asked for none
            predictions.quantiles = None
    for parsed in batch:
        metrics.DECODE.note(parsed.seconds + share)
    return list(zip(encoded, predictions.split(map(len, values)), strict=True))


def _write(
    model: LoadedModel,
    job: Job[Reply],
    rows: Encoded,
    predictions: Predictions,
    checkpoint: Checkpoint | None = None,
) -> Reply:
    started, job.scored = perf_counter(), (rows, predictions)
    predictions = model.compiled.complete(predictions, rows, job.extras, checkpoint)
    if job.extras.explain:
        metrics.EXPLAIN.note(perf_counter() - started)
        started = perf_counter()
    reply = job.write(predictions, model)
    metrics.ENCODE.note(perf_counter() - started)
    return reply
