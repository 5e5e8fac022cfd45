"""Scoring the small requests that arrive together as one batch."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from time import perf_counter
from typing import Generic, NamedTuple, TypeVar

from hdenet.serving import metrics

MAX_BATCH_ROWS = 1024

Model = TypeVar("Model", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")


class _Waiting(NamedTuple, Generic[Item, Result]):
    item: Item
    n_rows: int
    since: float
    future: asyncio.Future[Result]


class Batcher(Generic[Model, Item, Result]):
    """There is no timer: a batch is whatever was submitted in one turn of the event loop.

    An idle server therefore adds no wait, and a busy one makes larger batches by itself.
    """

    def __init__(self, run: Callable[[Model, Sequence[Item]], Sequence[Result]]) -> None:
        self._run = run
        # By loop too, since a `TestClient` may call one app from several threads.
        self._waiting: dict[tuple[Model, object], list[_Waiting[Item, Result]]] = {}

    def submit(self, model: Model, item: Item, n_rows: int) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if (waiting := self._waiting.get((model, loop))) is None:
            waiting = self._waiting[model, loop] = []
            loop.call_soon(self._flush, model, loop)
        waiting.append(_Waiting(item, n_rows, perf_counter(), future := loop.create_future()))
        return future

    def _flush(self, model: Model, loop: object) -> None:
        batch, n_rows = [], 0
        for request in self._waiting.pop((model, loop)):
            if request.future.cancelled():
                continue
            metrics.QUEUE.note(perf_counter() - request.since)
            batch.append(request)
            if (n_rows := n_rows + request.n_rows) >= MAX_BATCH_ROWS:
                self._answer(model, batch)
                batch, n_rows = [], 0
        if batch:
            self._answer(model, batch)

    def _answer(self, model: Model, batch: list[_Waiting[Item, Result]]) -> None:
        try:
            results = self._run(model, [request.item for request in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
                return
        else:
            for request, result in zip(batch, results, strict=True):
                request.future.set_result(result)
            return
        for request in batch:  # run each alone, so that only the request at fault fails
            self._answer(model, [request])
