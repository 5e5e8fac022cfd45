"""How a source writes the values that can be read two ways."""

from dataclasses import dataclass, replace

from hdenet.model.schema import DateOrder, DecimalMark


@dataclass(frozen=True, slots=True)
class Notation:
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    points_may_group: bool = False
    """Whether 1.234 could be a thousand and more, as in a file with semicolons."""
    commas_are_decimal: bool = False
    """Whether 1,234 is little more than one, even though nothing is known about 1.234."""
    na_tokens: frozenset[str] = frozenset()

    def otherwise(
        self, decimal: DecimalMark | None = None, date_order: DateOrder | None = None
    ) -> "Notation":
        """Fill in what is still unknown."""
        return replace(
            self, decimal=self.decimal or decimal, date_order=self.date_order or date_order
        )


PLAIN = Notation()
