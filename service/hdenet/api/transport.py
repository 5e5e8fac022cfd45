"""The socket as uvicorn sees it under `connection`."""

import asyncio
from collections.abc import Callable
from typing import Any

_REPLY_START = b"HTTP/1.1 "
_FILE_PIECE = 64 << 10  # a body that is written in pieces has none smaller, but its last


class Transport:
    """Counts replies, and leaves closing to the connection."""

    def __init__(self, transport: asyncio.Transport, close: Callable[[], None]) -> None:
        self._transport, self._close = transport, close
        self.n_unanswered, self.status, self.is_closed = 0, b"", False
        self._held = b""
        self._n_probes = 0
        self._is_in_reply = self._is_reading_held = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._is_in_reply = len(data) >= _FILE_PIECE
        if self._held:
            self._transport.writelines((self._held, data))
            self._held = b""
        elif not self.is_closed:
            if data.startswith(_REPLY_START) and (status := data[9:12]) != b"100":
                self.n_unanswered -= 1
                self.status, self._is_in_reply = status, True
                data, self._n_probes = data[self._n_probes :], 0
                if self._is_reading_held:
                    self.resume_reading()
                # A prediction's head waits for its body, which saves a system call.
                if status == b"200" and b"\r\nx-request-id: " in data:
                    self._held = data
                    return
            self._transport.write(data)

    def probe(self) -> bool:
        """Send the coming reply's next byte early, if that is possible.

        A caller that has left and one that has only finished sending look alike, until a write
        to the first fails.
        """
        is_due = self.n_unanswered > 0 and self._n_probes < len(_REPLY_START)
        if not is_due or self._is_in_reply or self.is_closing():
            return False
        self._n_probes += 1
        self._transport.write(_REPLY_START[self._n_probes - 1 : self._n_probes])
        return True

    def resume_reading(self) -> None:
        """Not while requests wait in line: uvicorn would read more for each one that it answers."""
        self._is_reading_held = self.n_unanswered > 1
        if not self._is_reading_held:
            self._transport.resume_reading()

    def is_closing(self) -> bool:
        return self.is_closed or self._transport.is_closing()

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._close()
