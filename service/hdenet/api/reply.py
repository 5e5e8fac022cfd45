"""Sending a large reply at the caller's pace, so that unread ones cannot pile up."""

import asyncio
from contextlib import suppress

from fastapi import Response
from starlette.types import Receive, Scope, Send

from hdenet.serving.service import Service

PIECE_BYTES = 256 << 10


class LargeReply(Response):
    """A server takes each piece only when the last has gone, and the whole counts till then."""

    def __init__(self, response: Response, service: Service) -> None:
        super().__init__(response.body, response.status_code, response.headers)
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        head = {"status": self.status_code, "headers": self.raw_headers}
        size = len(self.body)
        # `connection` cuts a stalled caller off sooner. This is for other servers.
        patience = 2 * self._service.settings.read_timeout
        with self._service.capacity.holding_reply(size), suppress(TimeoutError):
            await send({"type": "http.response.start", **head})
            for end in range(PIECE_BYTES, size + PIECE_BYTES, PIECE_BYTES):
                piece = {"body": self.body[end - PIECE_BYTES : end], "more_body": end < size}
                async with asyncio.timeout(patience):
                    await send({"type": "http.response.body", **piece})
