"""What ASGI cannot do: bound the wait for headers and their size, and decline HTTP/2.

It uses only asyncio's protocol and transport methods and httptools' callbacks. The app works
without it.
"""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hdenet.api.body import SHED
from hdenet.serving.settings import MIB, Settings

IDLE_SECONDS = 75  # longer than load balancers keep theirs, so they close first

_MAX_HEAD_BYTES = MIB
_SPARE_REQUESTS = 64
_LINGER_SECONDS = 5
_UPGRADE = re.compile(rb"\r\nupgrade:", re.IGNORECASE)
_REFUSAL = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: %d\r\n\r\n%b"


class Connection(HttpToolsProtocol):
    _n_this_turn = 0  # requests that arrived in this turn of the event loop, on all connections

    def __init__(self, settings: Settings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._settings, self._call = settings, asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._n_head_bytes = 0  # since the last request began or its body grew, so trailers count
        self._is_in_head = self._is_in_body = self._is_shed = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._socket = transport
        self._lingering = _Lingering(transport, self._close_after_upload)
        super().connection_made(self._lingering)  # type: ignore[arg-type]
        self._close_in(IDLE_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_in_body = False
        super().connection_lost(exc)
        self._close_in(None)

    def data_received(self, data: bytes) -> None:
        self._n_head_bytes += len(data)
        if not self._is_in_body:
            # Java and `curl --http2` offer HTTP/2, and the parser would then skip the body.
            head_end = data.find(b"\r\n\r\n") % (len(data) + 1)
            if _UPGRADE.search(data, 0, head_end):
                data = _UPGRADE.sub(b"\r\nx-upgrade:", data[:head_end]) + data[head_end:]
            if not self._is_in_head and data.startswith(b"CONNECT "):
                return self._refuse(b"This is no proxy.")
        was_in_head, was_in_body = self._is_in_head, self._is_in_body
        super().data_received(data)
        if self._n_head_bytes > _MAX_HEAD_BYTES:
            self._refuse(b"The headers are too long.")
        elif self._is_in_head and not was_in_head:
            self._close_in(self._settings.read_timeout)
        elif was_in_body and not self._is_in_head and self._lingering.has_replied:
            # The rest of a refused body, which has stopped uvicorn's own timer.
            if self._lingering.is_closed and not self._is_in_body:
                self._socket.close()
            self._close_in(_LINGER_SECONDS if self._lingering.is_closed else IDLE_SECONDS)
        return None

    def on_message_begin(self) -> None:
        self._is_in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        # uvicorn reads from every ready connection before it starts any of their requests, so the
        # route's own admission comes too late to keep thousands of bodies out of memory.
        if not Connection._n_this_turn:
            self._call.call_soon(setattr, Connection, "_n_this_turn", 0)
        Connection._n_this_turn += 1
        self._is_shed = Connection._n_this_turn > self._settings.max_queue + _SPARE_REQUESTS
        if self._is_shed:
            self.on_header(SHED, b"")
        self._is_in_head, self._is_in_body, self._n_head_bytes = False, True, 0
        self._lingering.has_replied = False
        self._close_in(None)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._n_head_bytes = 0
        if not self._is_shed:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_in_body = False
        super().on_message_complete()

    def _close_after_upload(self) -> None:
        """Closing on a caller that is still sending would reset it before it reads the reply."""
        if self._is_in_body:
            self._socket.resume_reading()
            self._socket.write_eof()
            self._close_in(_LINGER_SECONDS)
        else:
            self._socket.close()

    def _refuse(self, reason: bytes) -> None:
        if not self._lingering.is_closed:
            self._socket.write(_REFUSAL % (len(reason), reason))
        self._socket.close()

    def _close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._call.call_later(seconds, self._socket.close) if seconds else None


class _Lingering:
    """The transport as uvicorn sees it, whose closing is left to the connection."""

    def __init__(self, transport: asyncio.Transport, close: Any) -> None:
        self._transport, self._close = transport, close
        self.has_replied = self.is_closed = False
        self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        """A prediction's head waits for its body, which saves a system call."""
        if self._head:
            self._transport.writelines((self._head, data))
            self._head = b""
        elif data.startswith(b"HTTP/1.1 200 ") and b"\r\nx-request-id: " in data:
            self._head, self.has_replied = data, True
        elif not self.is_closed:
            self.has_replied = not data.startswith(b"HTTP/1.1 100 ")
            self._transport.write(data)

    def is_closing(self) -> bool:
        return self.is_closed or self._transport.is_closing()

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._close()
