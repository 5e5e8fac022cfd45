"""Scoring the small requests that arrive together as one batch."""

import asyncio
from collections.abc import Callable

import numpy as np

from hdenet.model.cells import Floats
from hdenet.model.predictions import Predictions

MAX_BATCH_ROWS = 1024

_Waiting = tuple[Floats, asyncio.Future[Predictions]]


class Batcher:
    """There is no timer: a batch is whatever was submitted in one turn of the event loop.

    An idle server therefore adds no wait, and a busy one makes larger batches by itself.
    """

    def __init__(self, predict: Callable[[Floats], Predictions]) -> None:
        self._predict = predict
        self._waiting: list[_Waiting] = []

    def submit(self, values: Floats) -> asyncio.Future[Predictions]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        future: asyncio.Future[Predictions] = loop.create_future()
        self._waiting.append((values, future))
        return future

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        batch: list[_Waiting] = []
        n_rows = 0
        for request in waiting:
            if request[1].cancelled():
                continue
            batch.append(request)
            n_rows += len(request[0])
            if n_rows >= MAX_BATCH_ROWS:
                self._run(batch)
                batch, n_rows = [], 0
        if batch:
            self._run(batch)

    def _run(self, batch: list[_Waiting]) -> None:
        if len(batch) == 1:
            values, future = batch[0]
            try:
                future.set_result(self._predict(values))
            except Exception as error:
                future.set_exception(error)
            return
        try:
            whole = self._predict(np.concatenate([values for values, _ in batch]))
        except Exception:  # run each alone, so that only the request at fault fails
            for request in batch:
                self._run([request])
            return
        start = 0
        for values, future in batch:
            rows = slice(start, start + len(values))
            future.set_result(Predictions(whole.target, whole.outputs[rows], whole.chosen[rows]))
            start = rows.stop
