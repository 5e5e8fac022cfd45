"""What ASGI cannot do: bound the wait for headers and their size, and decline HTTP/2.

It overrides only what uvicorn, asyncio and httptools call on any protocol, and reads none of
uvicorn's state. The app works without it.
"""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hdenet.api.body import SHED
from hdenet.serving.settings import MIB, Settings

IDLE_SECONDS = 75  # longer than load balancers keep theirs, so they close first

_MAX_HEAD_BYTES = MIB
_SPARE_REQUESTS = 64
_UPGRADE = re.compile(rb"\r\nupgrade:", re.IGNORECASE)
_REFUSAL = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: %d\r\n\r\n%b"


class Connection(HttpToolsProtocol):
    _n_this_turn = 0  # connections on which a request began in this turn of the event loop

    def __init__(self, settings: Settings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings, self._events = settings, asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._head = b""  # held back until it is whole
        self._n_head_bytes = 0  # since the last request began or its body grew, so trailers count
        self._n_requests = 0
        self._is_in_head = self._is_in_body = self._is_head_timed = self._is_shed = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._socket, self._output = transport, _Output(transport, self._close_after_upload)
        super().connection_made(self._output)  # type: ignore[arg-type]
        self._close_in(IDLE_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_in_body = False
        super().connection_lost(exc)
        self._close_in(None)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A caller that has sent all it had to still gets its reply."""
        self.shutdown()
        return not self._is_in_body and self._n_requests > self._output.n_replies

    def shutdown(self) -> None:
        super().shutdown()
        if self._output.is_closed:
            self._socket.close()

    def data_received(self, data: bytes) -> None:
        self._n_head_bytes += len(data)
        if self._is_in_head or self._is_in_body or (data := self._with_whole_head(data)):
            super().data_received(data)
        if self._n_head_bytes > _MAX_HEAD_BYTES:
            self._refuse(b"The headers are too long.")
        elif self._output.is_closed:
            if not self._is_in_body:
                self._socket.close()
        elif self._n_requests <= self._output.n_replies and not self._is_head_timed:
            # No reply is due, so nothing would start uvicorn's own timer again.
            self._is_head_timed = self._is_in_head or bool(self._head)
            self._close_in(self._settings.read_timeout if self._is_head_timed else IDLE_SECONDS)

    def on_message_begin(self) -> None:
        self._is_in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self._is_shed:
            self.on_header(SHED, b"")
        self._is_in_head, self._is_in_body, self._is_head_timed = False, True, False
        self._n_requests, self._n_head_bytes = self._n_requests + 1, 0
        self._close_in(None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._n_head_bytes = 0
        if not self._is_shed:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_in_body = False
        super().on_message_complete()

    def _with_whole_head(self, data: bytes) -> bytes:
        """What the parser may have of a request's start: nothing, until the head has ended."""
        data, self._head = self._head + data, b""
        if (end := data.find(b"\r\n\r\n")) < 0 and data[:1].isupper():
            self._head = data
            return b""
        if data.startswith(b"CONNECT "):
            self._refuse(b"This is no proxy.")
            return b""
        # uvicorn reads from every ready connection before it starts any of their requests, so the
        # route's own admission comes too late to keep thousands of bodies out of memory.
        if not Connection._n_this_turn:
            self._events.call_soon(setattr, Connection, "_n_this_turn", 0)
        Connection._n_this_turn += 1
        self._is_shed = Connection._n_this_turn > self._settings.max_queue + _SPARE_REQUESTS
        # Java and `curl --http2` offer HTTP/2, and the parser would then skip the body.
        if _UPGRADE.search(data, 0, end):
            return _UPGRADE.sub(b"\r\nx-upgrade:", data[:end]) + data[end:]
        return data

    def _close_after_upload(self) -> None:
        """Closing on a caller that is still sending would reset it before it reads the refusal."""
        if self._is_in_body and self._output.status != b"408":
            self._socket.resume_reading()
            self._close_in(IDLE_SECONDS)
        else:
            self._socket.close()

    def _refuse(self, reason: bytes) -> None:
        self._output.write(_REFUSAL % (len(reason), reason))
        self._socket.close()

    def _close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._events.call_later(seconds, self._socket.close) if seconds else None


class _Output:
    """The transport as uvicorn sees it. It counts replies, and leaves closing to the connection."""

    def __init__(self, transport: asyncio.Transport, close: Callable[[], None]) -> None:
        self._transport, self._close = transport, close
        self.n_replies, self.status, self.is_closed = 0, b"", False
        self._held = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._transport.writelines((self._held, data))
            self._held = b""
        elif not self.is_closed:
            if data.startswith(b"HTTP/1.1 ") and (status := data[9:12]) != b"100":
                self.n_replies, self.status = self.n_replies + 1, status
                # A prediction's head waits for its body, which saves a system call.
                if status == b"200" and b"\r\nx-request-id: " in data:
                    self._held = data
                    return
            self._transport.write(data)

    def is_closing(self) -> bool:
        return self.is_closed or self._transport.is_closing()

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._close()
