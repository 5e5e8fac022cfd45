"""uvicorn's HTTP connection, with what ASGI lacks. Only this module knows its insides."""

import asyncio
from typing import Any

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from hdenet.api.settings import MIB, Settings
from hdenet.api.wire import Headers

_CONNECTION, _SHED = "hdenet.connection", "hdenet.shed"
_SPARE_TASKS = 64
_MAX_HEAD_BYTES = MIB


class Connection(HttpToolsProtocol):
    """Bounds what uvicorn leaves open: the wait for headers, their size, and a flood's bodies."""

    def __init__(self, settings: Settings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._most_tasks = 2 * settings.max_queue + _SPARE_TASKS  # finished ones linger for a turn
        self._read_timeout = settings.read_timeout
        self._patience: asyncio.TimerHandle | None = None
        self._n_head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        self._stop_waiting()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and not self.cycle.response_complete:
            return
        self._patience = self._patience or self.loop.call_later(
            self._read_timeout, self.transport.close
        )
        if not (self.cycle and self.cycle.scope is self.scope):  # else the rest of a refused body
            self._n_head_bytes += len(data)
            if self._n_head_bytes > _MAX_HEAD_BYTES:
                self.send_400_response("The headers are too long.")

    def on_body(self, body: bytes) -> None:
        # uvicorn reads from every ready connection before it starts any of their requests, so the
        # gateway's admission comes too late to keep thousands of bodies out of memory.
        if len(self.tasks) > self._most_tasks:
            self.scope[_SHED] = True  # type: ignore[literal-required]
        if _SHED not in self.scope:
            super().on_body(body)

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._stop_waiting()
        cycle.scope[_CONNECTION] = self.tasks, cycle
        super()._start_asgi_task(cycle, app)

    def _stop_waiting(self) -> None:
        if self._patience:
            self._patience.cancel()
            self._patience, self._n_head_bytes = None, 0


class Exchange:
    """One request's hold on its connection."""

    __slots__ = ("_cycle", "_tasks", "receive")

    def __init__(self, scope: Scope) -> None:
        self._tasks, self._cycle = scope.pop(_CONNECTION)  # left there, it is a reference cycle
        self.receive = self._cycle.receive

    @property
    def is_alone(self) -> bool:
        """Whether no other request is under way, or about to start."""
        return len(self._tasks) == 1

    @property
    def is_shed(self) -> bool:
        """Whether some of the body was lost to overload."""
        return _SHED in self._cycle.scope

    async def send(self, status: int, headers: Headers, body: bytes) -> None:
        """The whole reply in one system call, where ASGI takes two. `headers` are trusted."""
        cycle = self._cycle
        if cycle.flow.write_paused and not cycle.disconnected:
            await cycle.flow.drain()
        if cycle.disconnected:
            return
        is_last = status == 408 or not cycle.keep_alive
        head = [
            STATUS_LINE[status],
            *map(b"%b: %b\r\n".__mod__, (*cycle.default_headers, *headers)),
        ]
        head.append(b"connection: close\r\n\r\n" if is_last else b"\r\n")
        cycle.transport.write(b"".join(head if cycle.scope["method"] == "HEAD" else (*head, body)))
        cycle.response_started = cycle.response_complete = True
        if is_last:
            cycle.transport.close()
        cycle.on_response()
