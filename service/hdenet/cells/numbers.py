"""What a cell means in a numeric column."""

import math
import re
from collections.abc import Iterable
from datetime import time, timedelta
from decimal import Decimal
from numbers import Real
from typing import cast

from hdenet.cells import durations, units
from hdenet.cells.notation import PLAIN, DecimalMark, Notation
from hdenet.cells.units import CURRENCIES
from hdenet.errors import AmbiguousCellError, CellError, quote

MISSING_WORDS = frozenset(
    {"", "?", ".", "-", "--", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "none", "null"}
    | {"\\n"}  # \N, as databases dump a null
    # As C libraries print a NaN.
    | {sign + nan for sign in ("", "+", "-") for nan in ("nan", "nan(ind)", "1.#qnan", "1.#ind")}
)
LARGEST = 1e100
"""Beyond this, squares and ranges overflow."""

_LONGEST = 400
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019\uff0e\uff0d", "-   '.-")
_NUMBER = re.compile(
    rf"""
    (?P<bracket>\()? (?P<sign>[+-])? (?:[{CURRENCIES}]\ ?)? (?P<late_sign>[+-])?
    (?P<whole>
        [1-9]\d{{0,2}} (?P<group>[,.'\ ]) (?:\d\d,)* \d{{3}} (?:(?P=group)\d{{3}})*
        | \d*
    )
    (?: (?P<mark>[.,]) (?P<fraction>\d*) )?
    (?P<exponent>[eE][+-]?\d+)?
    (?:\ ?(?P<suffix>[%{CURRENCIES}]))? (?(bracket)\))
    (?P<last_sign>(?<![.,])-)?  # as ledgers write a debit; 12.- is a round price
    """,
    re.VERBOSE,
)
_SIGNS = ("sign", "late_sign", "last_sign")
_TWO_WAYS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def is_missing_word(text: str, notation: Notation) -> bool:
    text = text.strip()
    return text.casefold() in MISSING_WORDS or text in notation.na_tokens


def to_number(cell: object, notation: Notation = PLAIN) -> float:
    """The cell's value, NaN if it is missing."""
    if cell is None:
        return math.nan
    if isinstance(cell, str):
        if is_missing_word(cell, notation):
            return math.nan
        cell = _in_unit(cell, notation.unit, notation) if notation.unit else _parse(cell, notation)
    elif notation.unit and isinstance(cell, timedelta | time):
        cell = _in_unit(cell, notation.unit, notation)
    elif isinstance(cell, bool) or not isinstance(cell, Real | Decimal):
        raise CellError(f"expected a number, got {quote(cell)}")
    if cell != cell:
        return math.nan
    if abs(cell) > LARGEST:  # type: ignore[operator]
        raise CellError(f"expected a finite number below {LARGEST:g}, got {quote(cell)}")
    return float(cell)


def shown_marks(texts: Iterable[str]) -> set[DecimalMark]:
    """The decimal marks that these numbers prove: 12,5 and 1.234.567 both prove the comma."""
    marks: set[DecimalMark] = set()
    for found in filter(None, map(_match, texts)):
        if _reads_two_ways(found):
            continue
        if found["mark"] == "," or found["group"] == ".":
            marks.add(",")
        elif found["mark"] == "." or found["group"] == ",":
            marks.add(".")
    return marks


def looks_like_number(text: str) -> bool:
    return _match(text) is not None


def _match(text: str) -> re.Match[str] | None:
    found = len(text) <= _LONGEST and _NUMBER.fullmatch(text.translate(_TYPOGRAPHY).strip())
    if not found or not (found["whole"] or found["fraction"]):
        return None
    if found["mark"] and (found["mark"] == found["group"] or found[0].endswith(",")):
        return None
    n_signs = sum(map(bool, found.group("bracket", *_SIGNS)))
    return found if n_signs <= 1 else None


def _reads_two_ways(found: re.Match[str]) -> bool:
    return not found["mark"] and _TWO_WAYS.fullmatch(found["whole"]) is not None


def _in_unit(cell: str | timedelta | time, unit: str, notation: Notation) -> float:
    """A bare number is taken to be in the column's unit, and no other unit ever is."""
    if unit in durations.FORMS:
        if (seconds := durations.to_seconds(cell, unit)) is not None:
            return seconds
        if isinstance(cell, str) and looks_like_number(cell) and not units.unit_of(cell, ""):
            return _parse(cell, notation)
        raise CellError(f"expected a duration such as 2h 50m, or seconds, got {quote(cell)}")
    if isinstance(cell, str):
        number, suffix = (cell, "") if looks_like_number(cell) else units.split(cell)
        if looks_like_number(number):
            found = units.unit_of(number, suffix)
            if found and found != unit and units.key(found) != units.key(unit):
                raise CellError(
                    f"{quote(cell)} is in {quote(found)}, but the column is in {quote(unit)}; "
                    "convert it"
                )
            return _parse(number, notation)
        if cell.strip() == unit:  # a unit that was written after an empty cell
            return math.nan
    raise CellError(f"expected a number in {quote(unit)}, got {quote(cell)}")


def _parse(text: str, notation: Notation) -> float:
    found = _match(text)
    if found is None:
        raise CellError(f"expected a number, got {quote(text)}")
    whole, group, fraction = found.group("whole", "group", "fraction")
    if _reads_two_ways(found):
        decimal = group if found["exponent"] else notation.mark_beside(cast(DecimalMark, group))
        if decimal is None:
            raise AmbiguousCellError(
                f"{quote(text)} could be {whole.replace(group, '')} or "
                f"{whole.replace(group, '.')}; name the decimal mark with --decimal . or "
                "--decimal , (or send a plain number)"
            )
        if decimal == group:
            whole, fraction = whole.split(group)
    elif notation.decimal and shown_marks([text]) - {notation.decimal}:
        raise CellError(f"{quote(text)} is not a number with the decimal mark {notation.decimal}")
    digits = "".join(filter(str.isdigit, whole))
    value = float(f"{digits or 0}.{fraction or 0}{found['exponent'] or ''}")
    if found["suffix"] == "%":
        value /= 100
    return -value if found["bracket"] or "-" in found.group(*_SIGNS) else value
