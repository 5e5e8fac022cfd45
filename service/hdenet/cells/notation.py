"""How a source writes the values that can be read two ways."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal, TypeVar

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Notation:
    """An option decides alone. Otherwise training and the separator allow a cell one reading.

    The source's other cells can confirm that reading or make it an error, but never offer another.
    """

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    na_tokens: frozenset[str] = frozenset()
    has_semicolons: bool = False
    marks: frozenset[DecimalMark] = frozenset()
    """The decimal marks that the source's own cells prove."""
    orders: frozenset[DateOrder] = frozenset()
    """The orders of day and month that they prove."""
    trained_marks: Mapping[DecimalMark, DecimalMark] = field(default_factory=dict)
    trained_order: DateOrder | None = None
    is_whole: bool = False
    """Whether the column held whole numbers in training."""
    unit: str | None = None
    """The column's own, which its cells may carry."""

    def mark_beside(self, separator: DecimalMark) -> DecimalMark | None:
        """The decimal mark by which to read 1.234 or 1,234, whichever has this separator."""
        if self.decimal:
            return self.decimal
        mark = self.trained_marks.get(separator)
        if mark is None and separator == "." and not self.has_semicolons:
            mark = "."
        if mark is not None:
            return mark if self.marks <= {mark} else None
        mark = self._likely_mark(separator)
        return mark if self.marks == {mark} else None

    def _likely_mark(self, separator: DecimalMark) -> DecimalMark:
        if not self.has_semicolons:
            return "."
        if self.is_whole:  # so the separator groups thousands
            return "," if separator == "." else "."
        return self.trained_marks.get(",", separator)

    @property
    def order(self) -> DateOrder | None:
        return self.date_order or (
            self.trained_order if self.orders <= {self.trained_order} else None
        )


PLAIN = Notation()


def only(found: Set[T]) -> T | None:
    return next(iter(found)) if len(found) == 1 else None
