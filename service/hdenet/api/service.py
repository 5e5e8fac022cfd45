"""One worker's state, and its work between requests."""

import asyncio
import gc
import signal
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from types import FrameType

from hdenet.api.admission import Admission
from hdenet.api.connection import Exchange
from hdenet.api.exposition import Exposition
from hdenet.api.lanes import Lanes
from hdenet.api.logs import log
from hdenet.api.registry import Registry
from hdenet.api.served import Served
from hdenet.api.settings import Settings
from hdenet.api.wire import Call, Codec, NotFoundError, Reply
from hdenet.errors import quote


class Service:
    def __init__(self, settings: Settings, shared: Path | None = None) -> None:
        self.settings = settings
        self.registry = Registry(settings, shared)
        self.exposition = Exposition(self.registry, settings, shared)
        self.is_draining = False
        self._admission = Admission(settings)
        self._lanes = Lanes(settings)

    @property
    def is_ready(self) -> bool:
        return bool(self.registry.models) and not self.is_draining

    def find(self, name: str | None, version: str | None = None) -> Served:
        """Version `1`, which many clients send unasked, means the current one."""
        served = self.registry.get(name)
        if version not in (None, "1", served.model.version):
            raise NotFoundError(f"no version {quote(version)}; serving {served.model.version}")
        return served

    async def answer(self, codec: Codec, served: Served, call: Call, exchange: Exchange) -> Reply:
        ticket = self._admission.enter(call)
        try:
            call.body = await self._admission.read(call, ticket, exchange)
            return await self._lanes.answer(codec, served, call, exchange.is_alone)
        finally:
            self._admission.leave(ticket)

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        self._drain_on_signals()
        chores = [
            _every(self.settings.poll_interval, self.registry.refresh, in_thread=True),
            _every(1, self.exposition.publish, in_thread=True),
            _every(min(1, self.settings.read_timeout / 2), self._admission.sweep, in_thread=False),
            # An error's traceback is a cycle that holds its request's body. The collector counts
            # objects, not bytes, so it would come too late by itself.
            _every(1, lambda: gc.collect(1), in_thread=False),
            _every(60, gc.collect, in_thread=False),
        ]
        tasks = list(map(asyncio.create_task, chores))
        log.info("worker ready")
        yield
        for task in tasks:
            task.cancel()
        self._lanes.close()

    def _drain_on_signals(self) -> None:
        """Drop readiness first, then let uvicorn's own handler start the shutdown."""
        if threading.current_thread() is not threading.main_thread():
            return
        shut_down = signal.getsignal(signal.SIGTERM)

        def drain(number: int, frame: FrameType | None) -> None:
            self.is_draining = True
            if callable(shut_down):
                shut_down(number, frame)

        signal.signal(signal.SIGTERM, drain)


async def _every(seconds: float, chore: Callable[[], object], *, in_thread: bool) -> None:
    # Always the same thread: the allocator keeps each thread's freed memory for that thread.
    thread = ThreadPoolExecutor(1, "chore")
    while True:
        await asyncio.sleep(seconds)
        try:
            if in_thread:
                await asyncio.wrap_future(thread.submit(chore))
            else:
                chore()
        except Exception:
            log.exception("a periodic task failed and will run again")
