"""What the scorer needs of a request, whatever protocol it came by."""

from typing import Protocol, Self, TypeVar

from hdenet.model.cell_checks import Encoded
from hdenet.model.encoding import Encoder
from hdenet.model.extras import Extras
from hdenet.model.predictions import Predictions
from hdenet.serving.answered import Sent
from hdenet.serving.loaded_model import LoadedModel
from hdenet.tables.chunk import Rows

Reply_co = TypeVar("Reply_co", covariant=True)


class LongParseError(Exception):
    """Parsing this body would hold the interpreter for too long; do it in another process."""


class NoRoomError(Exception):
    """The body stands for far more than its own size; read it where there is room for that."""

    def __init__(self, n_bytes: int) -> None:
        self.n_bytes = n_bytes


class Job(Protocol[Reply_co]):
    headers: dict[bytes, bytes]
    body: bytes
    extras: Extras
    keep_going: bool
    """Whether a bad row fails alone."""
    room: float
    """Rather than unpack the body to more bytes than this, `read` raises `NoRoomError`."""
    sent: Sent
    is_by_position: bool
    """Whether the rows came without names. `read` sets these two."""
    scored: tuple[Encoded, Predictions]
    """The scorer leaves its result here."""

    @property
    def query(self) -> object: ...

    def again(self, headers: dict[bytes, bytes], body: bytes) -> Self:
        """An unread request with the same protocol and query, in which a bad row fails alone."""

    def read(self, encoder: Encoder, *, may_block: bool) -> Rows:
        """The encoder's columns, and any kept. Unless it `may_block`, raises `LongParseError`."""

    def write(self, predictions: Predictions, model: LoadedModel) -> Reply_co: ...
