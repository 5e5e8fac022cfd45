"""Threads for large requests, the largest and explanations, so that no kind holds up another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import TypeVar

from hdenet.serving import metrics
from hdenet.serving.settings import MIB, Settings

T = TypeVar("T")

HUGE_BODY = 5 * MIB


class Executors:
    def __init__(self, settings: Settings) -> None:
        self._sizes = {"large": settings.n_threads, "huge": 1, "explain": 1}
        self._pools: dict[str, ThreadPoolExecutor] = {}

    def run(self, work: Callable[[], T], n_bytes: int, *, explains: bool) -> asyncio.Future[T]:
        kind = "huge" if n_bytes > HUGE_BODY else "explain" if explains else "large"
        if kind not in self._pools:
            self._pools[kind] = ThreadPoolExecutor(self._sizes[kind], kind)
        submitted = perf_counter()

        def timed() -> T:
            metrics.QUEUE.note(perf_counter() - submitted)
            return work()

        return asyncio.get_running_loop().run_in_executor(self._pools[kind], timed)

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(wait=False, cancel_futures=True)
