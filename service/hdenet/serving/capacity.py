"""The bounds on one worker's requests in flight, and on the bytes of their bodies and replies."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hdenet.errors import BusyError, LimitError
from hdenet.serving import metrics
from hdenet.serving.settings import Settings

QUEUE_IS_FULL = "the server's queue is full; retry shortly"

_SMALL_BODY = 64 << 10
"""Bodies up to this size are bounded by their number alone, so large ones never crowd them out."""
_MAX_LARGE_REQUESTS = 128


@dataclass(slots=True)
class Ticket:
    """One request's place in the queue."""

    explains: bool
    n_bytes: int = 0


class Capacity:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._n_reply_bytes = 0
        self._n_requests = self._n_large = self._n_explaining = self._n_bytes = 0
        self._peak_requests = self._peak_bytes = 0
        self._peaks: deque[tuple[int, int]] = deque(maxlen=metrics.PEAK_SECONDS)

    def enter(self, *, explains: bool) -> Ticket:
        """Every ticket must be given to `leave`."""
        if self._n_requests >= self._settings.max_queue:
            raise BusyError(QUEUE_IS_FULL)
        if explains and self._n_explaining >= self._settings.max_explain_queue:
            raise BusyError("too many explanations are waiting; retry shortly")
        self._n_requests += 1
        self._n_explaining += explains
        self._peak_requests = max(self._peak_requests, self._n_requests)
        return Ticket(explains)

    def expect(self, n_bytes: int) -> None:
        """Refuse at once a body whose declared size would not fit. It takes no room yet."""
        if n_bytes > _SMALL_BODY or n_bytes > self._settings.max_body_bytes:
            self._check(Ticket(False), n_bytes)
            self.check_replies()

    def reserve(self, ticket: Ticket, n_bytes: int) -> None:
        """Make room for a body of which this much has arrived."""
        if n_bytes > max(_SMALL_BODY, ticket.n_bytes) or n_bytes > self._settings.max_body_bytes:
            self._check(ticket, n_bytes)
            self._n_large += not ticket.n_bytes
            self._n_bytes, ticket.n_bytes = self._n_bytes + n_bytes - ticket.n_bytes, n_bytes
            self._peak_bytes = max(self._peak_bytes, self._n_bytes)

    def check_replies(self) -> None:
        if self._n_reply_bytes >= self._settings.max_queue_bytes:
            raise BusyError("too many large replies are waiting to be read; retry shortly")

    @contextmanager
    def holding_reply(self, n_bytes: int) -> Iterator[None]:
        self._n_reply_bytes += n_bytes
        try:
            yield
        finally:
            self._n_reply_bytes -= n_bytes

    def _check(self, ticket: Ticket, n_bytes: int) -> None:
        if n_bytes > (limit := self._settings.max_body_bytes):
            raise LimitError(f"the body is over {limit} bytes (--max-body-bytes); send it in parts")
        others = self._n_bytes - ticket.n_bytes
        is_crowded = not ticket.n_bytes and self._n_large >= _MAX_LARGE_REQUESTS
        if is_crowded or (others and others + n_bytes > self._settings.max_queue_bytes):
            raise BusyError("the server holds as many large requests as it can; retry shortly")

    def leave(self, ticket: Ticket) -> None:
        self._n_requests -= 1
        self._n_explaining -= ticket.explains
        self._n_large -= ticket.n_bytes > 0
        self._n_bytes -= ticket.n_bytes

    def publish(self) -> None:
        """Set the metrics to the recent peaks. Call it once a second."""
        self._peaks.append((self._peak_requests, self._peak_bytes))
        self._peak_requests, self._peak_bytes = self._n_requests, self._n_bytes
        metrics.QUEUE_REQUESTS.set(max(n_requests for n_requests, _ in self._peaks))
        metrics.QUEUE_BYTES.set(max(n_bytes for _, n_bytes in self._peaks))
