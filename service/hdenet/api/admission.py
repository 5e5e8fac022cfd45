"""Letting requests in: the API key, the bounded queue, and reading a body within limits."""

import asyncio
import hashlib
import hmac
import time
import zlib
from dataclasses import dataclass
from typing import Any

from hdenet.api import metrics
from hdenet.api.connection import Exchange
from hdenet.api.settings import Settings
from hdenet.api.wire import BusyError, Call, StalledError, UnauthorizedError, UnsupportedError
from hdenet.errors import HdenetError, LimitError

_SMALL_BODY = 64 << 10
"""Bodies up to this size are bounded by their number alone, so large ones never crowd them out."""
_SLOWEST_UPLOAD = 64 << 10  # bytes a second, on average, once `read_timeout` has passed
_MAX_LARGE_REQUESTS = 128
_QUEUE_IS_FULL = "the server's queue is full; retry shortly"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class DisconnectedError(Exception):
    """The caller left before its body was whole."""


@dataclass(slots=True)
class Ticket:
    """One request's place in the queue."""

    explains: bool
    n_bytes: int = 0
    timed_out: bool = False


class Key:
    def __init__(self, key: bytes | None) -> None:
        # Digests are compared, so that not even the key's length shows in the time taken.
        self._digest = key and hashlib.sha256(key).digest()

    def check(self, headers: dict[bytes, bytes]) -> None:
        if not self._digest:
            return
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        offered = [headers.get(b"x-api-key", b""), token if scheme.lower() == b"bearer" else b""]
        digests = (hashlib.sha256(key.strip()).digest() for key in offered)
        if not sum(hmac.compare_digest(digest, self._digest) for digest in digests):
            raise UnauthorizedError("send the API key as `Authorization: Bearer` or `X-API-Key`")


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._n_requests = self._n_large = self._n_explaining = self._n_bytes = 0
        self._peak_requests = self._peak_bytes = 0
        # A sweep finds stalled uploads, because a timer for each would slow every request.
        self._uploads: dict[Any, tuple[float, Ticket]] = {}

    def enter(self, call: Call) -> Ticket:
        """Every ticket must be given to `leave`."""
        if self._n_requests >= self._settings.max_queue:
            raise BusyError(_QUEUE_IS_FULL)
        if call.explain and self._n_explaining >= self._settings.max_explain_queue:
            raise BusyError("too many explanations are waiting; retry shortly")
        self._n_requests += 1
        self._n_explaining += call.explain
        self._peak_requests = max(self._peak_requests, self._n_requests)
        return Ticket(call.explain)

    def leave(self, ticket: Ticket) -> None:
        self._n_requests -= 1
        self._n_explaining -= ticket.explains
        self._n_large -= ticket.n_bytes > 0
        self._n_bytes -= ticket.n_bytes

    async def read(self, call: Call, ticket: Ticket, exchange: Exchange) -> bytes:
        self._reserve(ticket, int(call.headers.get(b"content-length", 0)))
        coding = call.headers.get(b"content-encoding", b"identity").lower()
        if coding not in (b"identity", b"gzip", b"deflate"):
            raise UnsupportedError("the body may be compressed with gzip or deflate only")
        task, started = asyncio.current_task(), time.monotonic()
        timeout = self._settings.read_timeout
        deadline, pieces, size = started + timeout, [], 0
        try:
            while True:
                self._uploads[task] = deadline, ticket
                message = await exchange.receive()
                if message["type"] != "http.request":
                    raise DisconnectedError
                if exchange.is_shed:
                    raise BusyError(_QUEUE_IS_FULL)
                pieces.append(message["body"])
                size += len(message["body"])
                self._reserve(ticket, size)
                if not message["more_body"]:
                    break
                deadline = timeout + min(time.monotonic(), started + size / _SLOWEST_UPLOAD)
        except asyncio.CancelledError:
            if not (ticket.timed_out and task):
                raise
            task.uncancel()
            raise StalledError(f"the upload stalled for {timeout:g} s (--read-timeout)") from None
        finally:
            self._uploads.pop(task, None)
        body = b"".join(pieces) if size < 8 << 20 else await asyncio.to_thread(b"".join, pieces)
        return body if coding == b"identity" else await self._unzip(body, ticket)

    def sweep(self) -> None:
        """End stalled uploads, and publish the queue's recent peak."""
        now = time.monotonic()
        for task, (deadline, ticket) in self._uploads.items():
            if deadline < now and not ticket.timed_out:
                ticket.timed_out = True
                task.cancel()
        metrics.QUEUE_REQUESTS.set(self._peak_requests)
        metrics.QUEUE_BYTES.set(self._peak_bytes)
        self._peak_requests, self._peak_bytes = self._n_requests, self._n_bytes

    def _reserve(self, ticket: Ticket, n_bytes: int) -> None:
        if n_bytes > self._settings.max_body_bytes:
            limit = self._settings.max_body_bytes
            raise LimitError(f"the body is over {limit} bytes (--max-body-bytes); send it in parts")
        if n_bytes <= _SMALL_BODY or n_bytes <= ticket.n_bytes:
            return
        others = self._n_bytes - ticket.n_bytes
        is_crowded = not ticket.n_bytes and self._n_large >= _MAX_LARGE_REQUESTS
        if is_crowded or (others and others + n_bytes > self._settings.max_queue_bytes):
            raise BusyError("the server holds as many large requests as it can; retry shortly")
        self._n_large += not ticket.n_bytes
        self._n_bytes, ticket.n_bytes = others + n_bytes, n_bytes
        self._peak_bytes = max(self._peak_bytes, self._n_bytes)

    async def _unzip(self, body: bytes, ticket: Ticket) -> bytes:
        """A piece at a time, so that the limits apply before the memory is taken."""
        pieces, size = [], 0
        while body:  # a gzip file may hold several members
            stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            while not stream.eof:
                try:
                    pieces.append(stream.decompress(body, 1 << 20))
                except zlib.error as error:
                    raise HdenetError(f"the compressed body is damaged: {error}") from None
                body = stream.unconsumed_tail
                if not (pieces[-1] or body or stream.eof):
                    raise HdenetError("the compressed body ends too soon")
                size += len(pieces[-1])
                self._reserve(ticket, size)
                await asyncio.sleep(0)
            body = stream.unused_data
        return b"".join(pieces)
