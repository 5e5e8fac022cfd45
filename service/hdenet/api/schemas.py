"""The Pydantic models of a prediction's query and replies. Each model's row is its validator's."""

import functools
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from hdenet.cells.notation import PLAIN, DateOrder, DecimalMark, Notation
from hdenet.errors import HdenetError, quote
from hdenet.model.extras import Extras
from hdenet.model.names import nearest
from hdenet.model.targets import Label

MAX_KEPT = 1000


class PredictQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    explain: bool = Field(default=False, description="Add each column's contribution.")
    interval: float | None = Field(
        default=None, description="Add a regression's interval at this level, from 0.5 to 0.99."
    )
    threshold: float | None = Field(
        default=None, description="The positive class's cut, in place of the model's own."
    )
    keep: tuple[str, ...] = Field(
        default=(),
        max_length=MAX_KEPT,
        description="A column to return with each prediction. Repeat it for more.",
    )
    on_error: Literal["request", "row"] = Field(
        default="request",
        description="With `row`, good rows are scored and a bad row's place holds its error.",
    )
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark of numbers in text."
    )
    date_order: DateOrder | None = Field(default=None, description="The order in 01/02/2024.")
    encoding: str | None = Field(default=None, description="Of a CSV body, in place of `charset=`.")

    @field_validator("on_error", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @functools.cached_property
    def extras(self) -> Extras:
        return Extras(self.explain, self.interval, self.threshold)

    @functools.cached_property
    def notation(self) -> Notation:
        return Notation(self.decimal, self.date_order) if self.decimal or self.date_order else PLAIN


@functools.lru_cache(maxsize=64)  # callers repeat theirs
def parse_query(query_string: bytes) -> PredictQuery:
    pairs = parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True)
    given = {**dict(pairs), "keep": tuple(dict.fromkeys(v for name, v in pairs if name == "keep"))}
    try:
        return PredictQuery.model_validate(given)
    except ValidationError as errors:
        error, known = errors.errors()[0], list(PredictQuery.model_fields)
    name = str(error["loc"][0])
    if error["type"] != "extra_forbidden":
        raise HdenetError(f"the query's {name} is {quote(error['input'])}: {error['msg']}")
    near = nearest(name, known)
    hint = f"the nearest name is {quote(near)}" if near else f"it takes {', '.join(known)}"
    raise HdenetError(f"the query has no parameter {quote(name)} ({hint})")


# These describe the replies in /docs. `formats.json_replies` writes them, from templates.
class Explanation(BaseModel):
    label: Label | None = Field(
        default=None, description="The class whose probability is explained."
    )
    baseline: float
    contributions: dict[str, float]


class _Row(BaseModel):
    kept: dict[str, Any] | None = Field(default=None, description="Only with `keep`.")


class _Scored(_Row):
    warnings: list[str] = []
    explanation: Explanation | None = None


class Classification(_Scored):
    label: Label
    probabilities: dict[str, float]


class Regression(_Scored):
    value: float
    low: float | None = Field(default=None, description="Only with `interval`.")
    high: float | None = None


class FailedRow(_Row):
    error: str


class PredictReply(BaseModel):
    model: str
    version: str
    predictions: list[Classification | Regression | FailedRow]


class Detail(BaseModel):
    row: int | None
    column: str | None
    problem: str


class ErrorReply(BaseModel):
    error: str
    details: list[Detail]
