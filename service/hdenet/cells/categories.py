"""What a cell means in a categorical column."""

import math
import re
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Integral, Real

from hdenet.cells.arrays import check_length
from hdenet.cells.notation import PLAIN, Notation
from hdenet.cells.numbers import is_missing_word, looks_like_number, to_number
from hdenet.cells.unicode import normalize
from hdenet.cells.words import digest
from hdenet.errors import CellError, quote

UNKNOWN = -1.0
"""The code of a category that training did not keep."""

_WHOLE_WITH_POINT = re.compile(r"-?(?:0|[1-9]\d*)(?=\.0+$)")
_NEGATIVE_WHOLE = re.compile(r"-[1-9][0-9]*")
_CODE = re.compile(r"[0-9]+|[1-9][0-9]{0,2}(?:[,.'\s][0-9]{3})+")
_TRUTHS = {"true": "1", "false": "0"}


def min_category_rows(n_rows: int) -> int:
    """A category with fewer rows than this is neither learned nor stored."""
    return 2 if n_rows < 100 else 3 if n_rows < 1000 else 5


def to_category(cell: object, notation: Notation = PLAIN) -> str | None:
    """The category's one spelling, whatever type carried it; None if the cell is missing."""
    text = _spell(cell)
    return None if text in ("", "?") or text in notation.na_tokens else text


def normalised(category: str) -> str:
    """One form for spellings that differ in case, spacing, a last point or a number's notation."""
    if category.isascii() and category.isdigit():  # a long code would lose digits as a float
        return category.lstrip("0") or "0"
    if _NEGATIVE_WHOLE.fullmatch(category):
        return category
    if looks_like_number(category):
        with suppress(CellError):
            return _spell(to_number(category))
    return " ".join(normalize("NFKC", category).casefold().split()).removesuffix(".")


def is_code(category: str) -> bool:
    return _CODE.fullmatch(category) is not None


def _ungrouped(category: str) -> str:
    return normalised(re.sub(r"\D", "", category) if is_code(category) else category)


def _spell(cell: object) -> str:
    if isinstance(cell, str):
        text = normalize("NFC", cell.strip())
        if text[-1:] == "0" and (whole := _WHOLE_WITH_POINT.match(text)):
            return whole[0]
        return text.lower() if len(text) < 6 and text.lower() in _TRUTHS else text
    if cell is None or (isinstance(cell, Real | Decimal) and cell != cell):
        return ""
    if isinstance(cell, bool | Integral):
        return str(cell).lower()
    if isinstance(cell, Real | Decimal):
        return str(math.floor(cell)) if float(cell).is_integer() else repr(float(cell))
    if isinstance(cell, date | time | timedelta):
        return str(cell).removesuffix(" 00:00:00")
    raise CellError(f"expected text, a number or a boolean, got {quote(cell)}")


class _Texts(dict[object, float]):
    """The keys of `codes` that are text. Python searches a dictionary of text alone faster."""

    codes: "Codes"

    def __missing__(self, cell: object) -> float:
        return self.codes[cell]


class Codes(dict[object, float]):
    """Maps a cell to its category's index: exactly, else by a unique normalised form.

    The usual cells are keys, so that reading them costs one dictionary look-up.
    """

    def __init__(
        self,
        categories: Sequence[str],
        notation: Notation,
        exact_only: Sequence[str] = (),
        are_codes: bool = False,
        digests: Sequence[int] = (),
    ) -> None:
        """The levels that have only `digests` come after the categories."""
        self._digests = {found: float(i) for i, found in enumerate(digests, len(categories))}
        self._notation = notation
        self._exact = {category: float(i) for i, category in enumerate(categories)}
        self._form = _ungrouped if are_codes else normalised
        forms = list(map(self._form, categories))
        counts = Counter([*forms, *map(self._form, exact_only)])
        self._loose = {form: float(i) for i, form in enumerate(forms) if counts[form] == 1}
        self._is_boolean = bool(forms) and set(forms) <= set(_TRUTHS)
        if set(forms) <= {*_TRUTHS, *_TRUTHS.values()}:
            for pair in _TRUTHS.items():
                for known, twin in (pair, pair[::-1]):
                    if known in self._loose:
                        self._loose.setdefault(twin, self._loose[known])

        wholes = [int(form) for form in forms if re.fullmatch(r"-?[0-9]{1,15}", form)]
        usual = [None, "", *categories, *(whole for whole in wholes if whole not in (0, 1))]
        # True and 1 are one key to a dictionary, so they are stored only if they mean the same.
        usual += [truth for truth in (False, True) if self.read(truth) == self.read(int(truth))]
        super().__init__({cell: self.read(cell) for cell in usual})
        self._texts = _Texts({cell: code for cell, code in self.items() if isinstance(cell, str)})
        self._texts.codes = weakref.proxy(self)

    def of_each(self, cells: Sequence[object]) -> Iterator[float]:
        """For hashable cells."""
        is_text = cells and type(cells[0]) is str
        return map((self._texts if is_text else self).__getitem__, cells)

    def read(self, cell: object) -> float:
        """The index, `UNKNOWN`, or NaN for a missing cell."""
        if type(cell) is str and cell in self:
            return self[cell]
        check_length(cell)
        category = to_category(cell, self._notation)
        if category is None or (self._is_boolean and is_missing_word(category, PLAIN)):
            return math.nan
        if category in self._exact:
            return self._exact[category]
        if not self._digests:
            return self._loose.get(self._form(category), UNKNOWN)
        if (code := self._digests.get(digest(category))) is not None:
            return code
        form = self._form(category)
        return self._loose.get(form, self._digests.get(digest(form), UNKNOWN))

    __missing__ = read
