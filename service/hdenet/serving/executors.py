"""Threads for large requests, the largest and explanations, so that no kind holds up another."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import perf_counter
from typing import TypeVar

from hdenet.errors import CallerLeftError
from hdenet.serving import metrics
from hdenet.serving.settings import MIB, Settings

T = TypeVar("T")
Checkpoint = Callable[[], None]
"""Raises `CallerLeftError` once nobody waits for the work. It is called between steps."""

HUGE_BODY = 5 * MIB


class Executors:
    def __init__(self, settings: Settings) -> None:
        self._sizes = {"large": settings.n_threads, "huge": 1, "explain": 1}
        self._pools: dict[str, ThreadPoolExecutor] = {}

    async def run(
        self,
        work: Callable[[Checkpoint], T],
        n_bytes: int,
        caller_leaves: Callable[[], Awaitable[None]],
        *,
        explains: bool,
    ) -> T:
        kind = "huge" if n_bytes > HUGE_BODY else "explain" if explains else "large"
        if kind not in self._pools:
            self._pools[kind] = ThreadPoolExecutor(self._sizes[kind], kind)
        submitted, departure = perf_counter(), asyncio.ensure_future(caller_leaves())

        def checkpoint() -> None:
            if departure.done():
                raise CallerLeftError

        def timed() -> T:
            metrics.QUEUE.note(perf_counter() - submitted)
            return work(checkpoint)

        # Work that has started keeps its place in the queue until its next checkpoint.
        future = self._pools[kind].submit(timed)
        departure.add_done_callback(lambda _: future.cancel())
        outcome = asyncio.wrap_future(future)
        try:
            await asyncio.wait([outcome])
        finally:
            departure.cancel()
            outcome.cancel()
        with suppress(asyncio.CancelledError):
            return outcome.result()
        raise CallerLeftError

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(wait=False, cancel_futures=True)
