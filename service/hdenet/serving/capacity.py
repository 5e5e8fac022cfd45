"""The bounds on one worker's requests in flight, and on their bytes."""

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
        self._n_requests = self._n_large = self._n_explaining = self._n_bytes = 0
        self._peak_requests = self._peak_bytes = 0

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

    def reserve(self, ticket: Ticket, n_bytes: int) -> None:
        """Make room for a body of at least this size."""
        if n_bytes > (limit := self._settings.max_body_bytes):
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

    def leave(self, ticket: Ticket) -> None:
        self._n_requests -= 1
        self._n_explaining -= ticket.explains
        self._n_large -= ticket.n_bytes > 0
        self._n_bytes -= ticket.n_bytes

    def publish(self) -> None:
        """Set the metrics to the peak since the last call."""
        metrics.QUEUE_REQUESTS.set(self._peak_requests)
        metrics.QUEUE_BYTES.set(self._peak_bytes)
        self._peak_requests, self._peak_bytes = self._n_requests, self._n_bytes
