"""What ASGI cannot do: bound headers, pipelining and unread bytes, and decline HTTP/2.

It overrides only what uvicorn, asyncio and httptools call on any protocol, and reads none of
uvicorn's state. The app works without it.
"""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hdenet.api.body import SHED
from hdenet.api.transport import Transport
from hdenet.serving.settings import MIB, Settings

IDLE_SECONDS = 75  # longer than load balancers keep theirs, so they close first

_MAX_HEAD_BYTES = MIB
_SPARE_REQUESTS = 64
_FIRST_PROBE = 0.02  # seconds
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
        self._write_timer: asyncio.TimerHandle | None = None
        self._is_in_head = self._is_in_body = self._is_head_timed = self._is_shed = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._socket, self._output = transport, Transport(transport, self._close_after_upload)
        transport.set_write_buffer_limits(0)  # so that any unsent byte starts the write timer
        super().connection_made(self._output)  # type: ignore[arg-type]
        self._close_in(IDLE_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_in_body = False
        super().connection_lost(exc)
        self._close_in(None)
        self._time_writing(False)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._time_writing(True)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._time_writing(False)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A caller that has sent all it had to still gets its reply."""
        self.shutdown()
        if waits := not self._is_in_body and self._output.n_unanswered > 0:
            self._probe_in(_FIRST_PROBE)
        return waits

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
        elif self._output.n_unanswered <= 0 and not self._is_head_timed:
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
        self._n_head_bytes = 0
        self._output.n_unanswered += 1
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

    def _time_writing(self, is_stalled: bool) -> None:
        if self._write_timer:
            self._write_timer.cancel()
        if is_stalled:
            timeout = self._settings.read_timeout
            self._write_timer = self._events.call_later(timeout, self._socket.abort)

    def _probe_in(self, seconds: float) -> None:
        def probe() -> None:
            if self._output.probe():
                self._probe_in(2 * seconds)

        self._events.call_later(seconds, probe)

    def _refuse(self, reason: bytes) -> None:
        self._output.write(_REFUSAL % (len(reason), reason))
        self._socket.close()

    def _close_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._events.call_later(seconds, self._socket.close) if seconds else None
