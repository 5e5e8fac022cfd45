"""What every wire protocol shares: a call, its reply, and the errors of HTTP itself."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import orjson

from hdenet.errors import HdenetError, Problem, shorten
from hdenet.model.predictions import Predictions
from hdenet.model.review import Encoded

if TYPE_CHECKING:
    from hdenet.api.intake import Intake
    from hdenet.api.served import Served

JSON, CSV, ARROW = b"application/json", b"text/csv", b"application/vnd.apache.arrow.stream"
Headers = Sequence[tuple[bytes, bytes]]
_LONGEST_MESSAGE = 600


class UnauthorizedError(HdenetError):
    status = 401


class NotFoundError(HdenetError):
    status = 404


class StalledError(HdenetError):
    status = 408


class UnsupportedError(HdenetError):
    status = 415


class InternalError(HdenetError):
    status = 500


class BusyError(HdenetError):
    status = 503


@dataclass(slots=True)
class Call:
    """A prediction request, before its body is decoded."""

    headers: dict[bytes, bytes]
    body: bytes = b""
    explain: bool = False
    keep_going: bool = False
    query: dict[str, list[str]] = field(default_factory=dict)

    @property
    def media_type(self) -> bytes:
        return self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()


@dataclass(slots=True)
class Reply:
    body: bytes
    content_type: bytes = JSON
    status: int = 200
    headers: Headers = ()


class Codec(Protocol):
    """A wire protocol: one decoder and one encoder around the same scoring call."""

    def decode(self, call: Call, intake: "Intake") -> tuple[Encoded, Any]:
        """The rows, and whatever `encode` needs to know of the request."""

    def encode(
        self, predictions: Predictions, served: "Served", call: Call, echo: Any
    ) -> Reply: ...

    def refuse(self, error: HdenetError) -> Reply: ...


def message_of(error: HdenetError) -> str:
    return shorten(str(error), _LONGEST_MESSAGE)


def error_reply(error: HdenetError) -> Reply:
    details = [_detail(problem) for problem in error.details]
    return json_reply({"error": message_of(error), "details": details}, error.status)


def json_reply(content: object, status: int = 200) -> Reply:
    return Reply(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), JSON, status)


def _detail(problem: Problem) -> dict[str, object]:
    return asdict(problem) | {"column": problem.column and shorten(problem.column, 200)}
