"""Scoring the small requests that arrive together as one batch."""

import asyncio
from collections.abc import Callable
from time import perf_counter

import numpy as np

from hdenet.model.cells import Floats
from hdenet.model.predictions import Predictions
from hdenet.serving import metrics

MAX_BATCH_ROWS = 1024

_Waiting = tuple[Floats, asyncio.Future[Predictions], float]


class Batcher:
    """There is no timer: a batch is whatever was submitted in one turn of the event loop.

    An idle server therefore adds no wait, and a busy one makes larger batches by itself.
    """

    def __init__(self, predict: Callable[[Floats], Predictions]) -> None:
        self._predict = predict
        # A `TestClient` may call one app from several threads, each with its own loop.
        self._waiting: dict[asyncio.AbstractEventLoop, list[_Waiting]] = {}

    def submit(self, values: Floats) -> asyncio.Future[Predictions]:
        loop = asyncio.get_running_loop()
        if loop not in self._waiting:
            self._waiting[loop] = []
            loop.call_soon(self._flush, loop)
        future: asyncio.Future[Predictions] = loop.create_future()
        self._waiting[loop].append((values, future, perf_counter()))
        return future

    def _flush(self, loop: asyncio.AbstractEventLoop) -> None:
        batch: list[_Waiting] = []
        n_rows = 0
        for request in self._waiting.pop(loop):
            if request[1].cancelled():
                continue
            metrics.QUEUE.observe(perf_counter() - request[2])
            batch.append(request)
            n_rows += len(request[0])
            if n_rows >= MAX_BATCH_ROWS:
                self._run(batch)
                batch, n_rows = [], 0
        if batch:
            self._run(batch)

    def _run(self, batch: list[_Waiting]) -> None:
        if len(batch) == 1:
            values, future, _ = batch[0]
            try:
                future.set_result(self._predict(values))
            except Exception as error:
                future.set_exception(error)
            return
        try:
            whole = self._predict(np.concatenate([values for values, _, _ in batch]))
        except Exception:  # run each alone, so that only the request at fault fails
            for request in batch:
                self._run([request])
            return
        start = 0
        for values, future, _ in batch:
            rows = slice(start, start + len(values))
            future.set_result(Predictions(whole.target, whole.outputs[rows], whole.chosen[rows]))
            start = rows.stop
