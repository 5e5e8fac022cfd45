"""Reading a request's body within the limits on its size and its time."""

import asyncio
import io
import time
import zlib
from typing import Any

from fastapi import Request

from hdenet.errors import BusyError, CallerLeftError, HdenetError, StalledError, UnsupportedError
from hdenet.serving.capacity import QUEUE_IS_FULL, Ticket
from hdenet.serving.service import Service

SHED = b"x-hdenet-shed"
"""The header by which `connection` says that it had no room for the body."""

_SLOWEST_UPLOAD = 64 << 10  # bytes a second; an upload may fall `read_timeout` behind this
_STALLED = "stalled"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_ZIPPED_BYTES = 16 << 10  # taken at once, since zlib copies what is left after each member


async def read_body(
    request: Request, headers: dict[bytes, bytes], service: Service, ticket: Ticket
) -> bytes:
    if SHED in headers:
        raise BusyError(QUEUE_IS_FULL)
    reserve, timeout = service.capacity.reserve, service.settings.read_timeout
    service.capacity.expect(int(headers.get(b"content-length", 0)))
    coding = headers.get(b"content-encoding", b"identity").lower()
    if coding not in (b"identity", b"gzip", b"deflate"):
        raise UnsupportedError("the body may be compressed with gzip or deflate only")
    # `asyncio.timeout` would do the same, but takes a twentieth of a one-row request.
    loop = asyncio.get_running_loop()
    task: Any = asyncio.current_task(loop)
    deadline, pieces, size = time.monotonic() + timeout, [], 0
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
            raise CallerLeftError
        pieces.append(message.get("body", b""))
        reserve(ticket, size := size + len(pieces[-1]))
        if not message.get("more_body"):
            break
        # A fast start earns no right to trickle afterwards.
        deadline = min(deadline + len(pieces[-1]) / _SLOWEST_UPLOAD, time.monotonic() + timeout)
    body = b"".join(pieces) if size < 8 << 20 else await asyncio.to_thread(b"".join, pieces)
    return body if coding == b"identity" else await _unzip(body, service, ticket)


async def departure(request: Request) -> None:
    """Returns when the caller has left. Its body must have been read."""
    if (await request.receive())["type"] != "http.disconnect":
        await asyncio.Future()


async def _unzip(body: bytes, service: Service, ticket: Ticket) -> bytes:
    """A piece at a time, so that the limits apply before the memory is taken."""
    unzipped, stream = io.BytesIO(), zlib.decompressobj(_GZIP_OR_ZLIB)
    for start in range(0, len(body), _ZIPPED_BYTES):
        zipped = body[start : start + _ZIPPED_BYTES]
        while zipped:
            if stream.eof:  # a gzip file may hold several members
                stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                n_bytes = unzipped.write(stream.decompress(zipped, 1 << 20))
            except zlib.error as error:
                raise HdenetError(f"the compressed body is damaged: {error}") from None
            service.capacity.reserve(ticket, unzipped.tell())
            zipped = stream.unused_data if stream.eof else stream.unconsumed_tail
            if n_bytes > _ZIPPED_BYTES or not zipped:
                await asyncio.sleep(0)
    if body and not stream.eof:
        raise HdenetError("the compressed body ends too soon")
    return unzipped.getvalue()
