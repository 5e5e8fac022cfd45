"""Reading a request's body within the limits on its size and its time."""

import asyncio
import time
import zlib
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect

from hdenet.errors import BusyError, HdenetError, StalledError, UnsupportedError
from hdenet.serving.capacity import QUEUE_IS_FULL, Ticket
from hdenet.serving.service import Service

SHED = b"x-hdenet-shed"
"""The header by which `connection` says that it had no room for the body."""

_SLOWEST_UPLOAD = 64 << 10  # bytes a second, on average, once `read_timeout` has passed
_STALLED = "stalled"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


async def read_body(
    request: Request, headers: dict[bytes, bytes], service: Service, ticket: Ticket
) -> bytes:
    if SHED in headers:
        raise BusyError(QUEUE_IS_FULL)
    reserve, timeout = service.capacity.reserve, service.settings.read_timeout
    reserve(ticket, int(headers.get(b"content-length", 0)))
    coding = headers.get(b"content-encoding", b"identity").lower()
    if coding not in (b"identity", b"gzip", b"deflate"):
        raise UnsupportedError("the body may be compressed with gzip or deflate only")
    # `asyncio.timeout` would do the same, but takes a twentieth of a one-row request.
    loop = asyncio.get_running_loop()
    task: Any = asyncio.current_task(loop)
    started, pieces, size = time.monotonic(), [], 0
    deadline = started + timeout
    while True:
        timer = loop.call_later(deadline - time.monotonic(), task.cancel, _STALLED)
        try:
            message = await request.receive()
        except asyncio.CancelledError as cancelled:
            if cancelled.args != (_STALLED,) or task.uncancel():
                raise
            raise StalledError(f"the upload stalled for {timeout:g} s (--read-timeout)") from None
        finally:
            timer.cancel()
        if message["type"] != "http.request":
            raise ClientDisconnect
        pieces.append(message.get("body", b""))
        reserve(ticket, size := size + len(pieces[-1]))
        if not message.get("more_body"):
            break
        deadline = timeout + min(time.monotonic(), started + size / _SLOWEST_UPLOAD)
    body = b"".join(pieces) if size < 8 << 20 else await asyncio.to_thread(b"".join, pieces)
    return body if coding == b"identity" else await _unzip(body, service, ticket)


async def _unzip(body: bytes, service: Service, ticket: Ticket) -> bytes:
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
            service.capacity.reserve(ticket, size)
            await asyncio.sleep(0)
        body = stream.unused_data
    return b"".join(pieces)
