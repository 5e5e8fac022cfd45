"""Mistakes a user can mend. Each carries the HTTP status it is answered with."""

import json
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

MAX_PROBLEMS = 20
"""Checking stops after this many problems, so a table full of errors is cheap to refuse."""

_MAX_ECHO = 60
_MAX_LISTED = 5
_to_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True, slots=True)
class Problem:
    """What is wrong with one cell, row or column. Rows count from 0."""

    row: int | None
    column: str | None
    problem: str

    def describe(self, place: str | None = None) -> str:
        """One sentence; `place` names the row in its source's own terms."""
        where = [] if self.row is None else [place or f"row {self.row}"]
        if self.column is not None:
            where.append(f"column {quote(self.column)}")
        return ": ".join(filter(None, [", ".join(where), self.problem]))


class HdenetError(ValueError):
    """Base of every error that hdenet raises for its input."""

    status = 400

    def __init__(self, message: str, details: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.details = list(details[:MAX_PROBLEMS])


class DataError(HdenetError):
    """The table was understood, but cannot be scored or learned from as it is."""

    status = 422

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> "DataError":
        more = " (and more problems)" if len(problems) > 1 else ""
        return cls(problems[0].describe() + more, problems)


class LimitError(HdenetError):
    status = 413


class UnauthorizedError(HdenetError):
    status = 401


class NotFoundError(HdenetError):
    status = 404


class StalledError(HdenetError):
    status = 408


class UnsupportedError(HdenetError):
    status = 415


class CallerLeftError(HdenetError):
    """Nobody reads the answer. Its status is the one that nginx logs for this."""

    status = 499

    def __init__(self) -> None:
        super().__init__("the caller left")


class InternalError(HdenetError):
    status = 500


class BusyError(HdenetError):
    status = 503


class ModelFileError(HdenetError):
    """The file is absent, damaged, foreign or too new."""


class CellError(ValueError):
    """One cell has no meaning in its column."""


class AmbiguousCellError(CellError):
    """One cell has two meanings, and nothing says which is meant."""


class DataWarning(UserWarning):
    """A row was scored, but holds a value unlike any seen in training."""


class TrainingWarning(DataWarning):
    """A model was fitted, but its owner should know something: what `hdenet train` would print."""


def quote(value: object) -> str:
    """A short, printable piece of a user's value."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if not isinstance(value, str | bool):
        return shorten(reprlib.repr(value))
    text = _to_json(shorten(value) if isinstance(value, str) else value)
    return text.encode(errors="backslashreplace").decode()


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def shorten(text: str, length: int = _MAX_ECHO) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def listing(values: Iterable[object]) -> str:
    """The first few values, quoted, and a count of the rest."""
    values = list(values)
    rest = f" and {len(values) - _MAX_LISTED} more" if len(values) > _MAX_LISTED else ""
    return ", ".join(map(quote, values[:_MAX_LISTED])) + rest
