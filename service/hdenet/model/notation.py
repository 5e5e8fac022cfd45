"""How a source writes the values that can be read two ways."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import TypeVar

from hdenet.model.schema import DateOrder, DecimalMark

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Notation:
    """An option decides alone. Otherwise the source and training must agree.

    So a cell's neighbours can settle it or make it an error, but never change its value.
    """

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    na_tokens: frozenset[str] = frozenset()
    has_semicolons: bool = False
    marks: frozenset[DecimalMark] = frozenset()
    """The decimal marks that the source's own cells prove."""
    orders: frozenset[DateOrder] = frozenset()
    """The orders that they prove, and the one that the column had in training."""
    trained_marks: Mapping[DecimalMark, DecimalMark] = field(default_factory=dict)

    def mark_beside(self, separator: DecimalMark) -> DecimalMark | None:
        """The decimal mark by which to read 1.234 or 1,234, whichever has this separator."""
        usual: set[DecimalMark] = set()
        if separator in self.trained_marks:
            usual = {self.trained_marks[separator]}
        elif separator == "." and not self.has_semicolons:
            usual = {"."}
        return self.decimal or only(self.marks | usual)

    @property
    def order(self) -> DateOrder | None:
        return self.date_order or only(self.orders)


PLAIN = Notation()


def only(found: Set[T]) -> T | None:
    return next(iter(found)) if len(found) == 1 else None
