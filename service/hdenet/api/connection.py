"""uvicorn's HTTP connection, with what ASGI lacks. Only this module knows its insides."""

import asyncio
from typing import Any

import httptools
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
        self._head_timer: asyncio.TimerHandle | None = None
        self._n_head_bytes = 0  # since the last request began or its body grew, so trailers count

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_when_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        self._stop_head_timer()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._n_head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("The request is not valid HTTP.")
            return
        if self._n_head_bytes > _MAX_HEAD_BYTES:
            self.send_400_response("The headers are too long.")
        elif self.cycle and not self.cycle.response_complete:
            return
        elif self.cycle and self.cycle.scope is self.scope:  # the rest of a refused body
            self._close_when_idle()
        elif not self._head_timer:
            self._head_timer = self.loop.call_later(self._read_timeout, self.transport.close)

    def on_body(self, body: bytes) -> None:
        self._n_head_bytes = 0
        # uvicorn reads from every ready connection before it starts any of their requests, so the
        # gateway's admission comes too late to keep thousands of bodies out of memory.
        if len(self.tasks) > self._most_tasks:
            self.scope[_SHED] = True  # type: ignore[literal-required]
        if _SHED not in self.scope:
            super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        cycle = self.cycle
        if cycle and cycle.response_complete and not cycle.keep_alive:
            self.transport.close()

    def _parse(self, data: bytes) -> None:
        """Java and `curl --http2` offer HTTP/2, and the parser then skips the body. Decline it."""
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                kept = [b"%b: %b\r\n" % pair for pair in self.headers if pair[0] != b"upgrade"]
                if len(kept) == len(self.headers):
                    raise httptools.HttpParserError from None  # CONNECT
                start = self.parser.get_method(), self.url, self.parser.get_http_version().encode()
                head = b"%b %b HTTP/%b\r\n%b\r\n" % (*start, b"".join(kept))
                data = head + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _should_upgrade(self) -> bool:
        return True  # so that uvicorn leaves a request with an offer to `_parse`

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._n_head_bytes = 0
        self._stop_head_timer()
        cycle.scope[_CONNECTION] = self.tasks, cycle
        super()._start_asgi_task(cycle, app)

    def _close_when_idle(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def _stop_head_timer(self) -> None:
        if self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None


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
        is_stalled = status == 408
        if is_stalled or cycle.waiting_for_100_continue:  # the body may never come
            cycle.keep_alive = False
        head = [
            STATUS_LINE[status],
            *map(b"%b: %b\r\n".__mod__, (*cycle.default_headers, *headers)),
        ]
        head.append(b"\r\n" if cycle.keep_alive else b"connection: close\r\n\r\n")
        cycle.transport.write(b"".join(head if cycle.scope["method"] == "HEAD" else (*head, body)))
        cycle.response_started = cycle.response_complete = True
        # Closing on a caller that is still sending would reset it before it reads the refusal.
        if is_stalled or not (cycle.keep_alive or cycle.more_body):
            cycle.transport.close()
        cycle.on_response()
