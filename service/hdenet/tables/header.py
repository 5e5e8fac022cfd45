"""Finding a table's header among the first rows of a grid: below titles, or on two rows."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any

from hdenet.cells import dates, numbers
from hdenet.cells.notation import PLAIN, Notation
from hdenet.errors import CellError, DataError, listing
from hdenet.model import names
from hdenet.tables.chunk import ReadOptions, check_width

N_HEAD_ROWS = 100
"""The header is looked for among this many rows."""
UNNAMED = "Unnamed: "

_ROW_NAMES = f"{UNNAMED}row names"
_N_SAMPLE_ROWS, _MOST_HEADER_ROWS = 30, 3
_RULE = re.compile(r"[\s|+:]*[-=]{3}[-=\s|+:]*")  # as SQL clients underline the names
_BRACKETED = re.compile(r"\s*(\(.*\)|\[.*\])\s*")
# What a record has in place of a number: an error, a unit after it, or a word for no value.
_BAD_NUMBER = re.compile(
    r"#[A-Z].*|\d.*|(?i:\W*(null|none|nil|n\W?[ad]|tb[acd]|unknown|missing|pending|error"
    r"|not \w+)\W*)"
)

Row = Sequence[Any]


@dataclass(frozen=True)
class Header:
    position: int
    """Of its first row."""
    rows: list[Row]
    """As they are written: the names, and any units, descriptions or rule."""
    names: list[str]
    n_matches: int
    row_width: int
    """How many cells most rows have: more than there are names, if they end in separators."""

    @property
    def end(self) -> int:
        return self.position + len(self.rows)

    @property
    def skipped(self) -> Counter[str]:
        row_names = int(self.names[0] == _ROW_NAMES)
        return Counter(title=self.position, header=len(self.rows) - 1, row_names=row_names)

    def check(self, head: Sequence[Row], options: ReadOptions) -> None:
        if not self.names:
            raise DataError("the table is empty: it has no header and no rows")
        check_width(len(self.names), options.max_columns)
        if self.n_matches < 2 and _is_record(self.rows[0], _sample(head, self.position)):
            raise DataError(
                f"the table has no header: its first row, {listing(self.rows[0])}, is a record "
                "like the others; add a line of column names above it"
            )
        names.refuse_repeats(self.names)

    def with_row_names(self) -> "Header":
        return replace(self, names=[_ROW_NAMES, *self.names])


def is_empty(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def as_name(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip().replace("\r\n", "\n")
    return str(cell).removesuffix(".0")


def find_header(head: Sequence[Row], options: ReadOptions) -> Header:
    # `is_empty`, spelt out, since every cell of a request's first rows passes here.
    filled = [len([c for c in row if type(c) is not str or c.strip()]) for row in head]
    if not any(filled):
        return Header(0, [], [], 0, 0)
    wanted = set(map(names.squash, options.expected))

    def n_matches(row: Row) -> int:
        return len(wanted.intersection(names.squash(as_name(cell)) for cell in row))

    def is_heading(i: int) -> bool:
        return i < len(head) and _is_heading(head, i, options)

    matches = []
    for row in head:
        matches.append(n_matches(row))
        if matches[-1] == len(wanted) and filled[len(matches) - 1] >= max(filled) - 1:
            break
    rows = range(len(matches))
    first_wide = next(i for i in rows if 2 * filled[i] > max(filled[: len(matches)]))
    position = max(rows, key=lambda i: (matches[i], min(filled[i], max(filled) - 1), -i))
    above = filled[position - 1] if position else 0
    is_below_data = above >= min(filled[position], max(3, filled[position] // 2 + 1))
    is_value = matches[position] == 1 and is_below_data and not is_heading(position)
    if is_value or not matches[position]:
        position = first_wide

    end = position + 1
    while end - position < _MOST_HEADER_ROWS and is_heading(end):
        end += 1
    header = _names(head[position:end], options.expected)
    widths = [len(row) for row, n in zip(head, filled, strict=True) if n][-N_HEAD_ROWS // 2 :]
    return Header(
        position,
        list(head[position:end]),
        [name or f"{UNNAMED}{i}" for i, name in enumerate(header)],
        matches[position] if end == position + 1 else n_matches(header),
        max(len(header), statistics.mode(widths)),
    )


def _names(rows: Sequence[Row], expected: Sequence[str]) -> list[str]:
    """Of several header rows, the one with the expected names; or groups joined to their parts."""
    texts = [list(map(as_name, row)) for row in rows]
    header = max(texts, key=lambda row: len(set(expected).intersection(row)))
    if header is texts[0] and len(texts) > 1 and not _is_rule(texts[1]):
        parts = texts[1]
        groups = [*header, *[""] * (len(parts) - len(header))]
        for i in range(1, len(parts)):  # a merged cell has its text in the first column alone
            groups[i] = groups[i] or (groups[i - 1] if parts[i] else "")
        counts = Counter(groups)
        header = [
            f"{group} {part}".strip() if counts[group] > 1 or not group else group
            for group, part in zip(groups, [*parts, *[""] * len(groups)], strict=False)
        ]
    while not header[-1]:
        header.pop()
    return header


def _is_heading(head: Sequence[Row], i: int, options: ReadOptions) -> bool:
    """Whether the row has words where the rows below have numbers, and none of their categories."""
    row = head[i]
    if _is_rule(row):
        return True
    if any(map(_is_measure, row)):
        return False
    words, others, n_measures = [], [], 0
    for cell, column in zip(row, _sample(head, i), strict=False):
        if _are_measures(column):
            n_measures += 1
            is_unitless = cell == "-" and cell not in column
            if is_unitless or not _is_missing(cell, options.notation):
                words.append(as_name(cell))
        elif not is_empty(cell) and cell in column:
            return False
        elif not (_is_missing(cell) or _BRACKETED.fullmatch(as_name(cell))):
            others.append(as_name(cell))
    if not words or any(map(_BAD_NUMBER.fullmatch, words)):
        return False
    are_names = len(words) == n_measures and len({*words, *others}) == len(words) + len(others)
    if are_names and not set(options.expected).isdisjoint(map(as_name, row)):
        return True
    if others:  # so it is no row of units, and must name or describe every column
        return are_names and (len(words) > 2 or all(" " in text for text in (*words, *others)))
    return len(set(words)) > 1 or words[:2] == ["-", "-"] or bool(_BRACKETED.fullmatch(words[0]))


def _is_record(row: Row, columns: Sequence[Row]) -> bool:
    """Whether the row's cells are like those below them, rather than their names."""
    if _are_numbered(row):
        return False
    n_alike = n_unlike = 0
    for cell, column in zip(row, columns, strict=False):
        if _is_missing(cell):
            continue
        if _are_measures(column):
            if not _is_like(cell, column):
                return False
            n_alike += 1
        elif cell in column:
            n_alike += 1
        elif 5 * len(set(column)) <= len(column):
            n_unlike += 1
    return n_alike > 2 * n_unlike and 2 * n_alike >= len(columns) > 1


def _are_numbered(row: Row) -> bool:
    """Names such as 0, 1, 2, or years, or wavelengths."""
    found = _numbers(row)
    steps = [b - a for a, b in pairwise(found)]
    if not steps or not (min(steps) > 0 or max(steps) < 0):
        return False
    are_years = all(1800 <= number <= 2100 and not number % 1 for number in found)
    is_even = len(set(steps)) == 1 and (len(steps) > 2 or steps[0] == 1)
    return are_years or is_even or len(steps) >= 5


def _is_like(cell: object, column: Row) -> bool:
    value, others = _numbers([cell]), _numbers(column)
    if not (value and others):
        return _is_measure(cell) and not value and not others  # both are times
    reach = 10 * (max(others) - min(others))
    return not reach or min(others) - reach <= value[0] <= max(others) + reach


def _sample(head: Sequence[Row], i: int) -> list[Row]:
    """By column, the cells of some rows below row `i`."""
    rows = [row for row in head[i + 1 :] if len(row) >= len(head[i]) and row != head[i]]
    return list(zip(*rows[:_N_SAMPLE_ROWS], strict=False))


def _numbers(cells: Row) -> list[float]:
    found = []
    for cell in cells:
        try:  # noqa: SIM105 (`suppress` would double the time)
            found.append(numbers.to_number(cell))
        except CellError:
            pass
    return [number for number in found if number == number]


def _are_measures(column: Row) -> bool:
    present = [cell for cell in column if not _is_missing(cell)]
    return len(present) > 1 and 4 * sum(map(_is_measure, present)) >= 3 * len(present)


def _is_measure(cell: object) -> bool:
    if isinstance(cell, str):
        return numbers.looks_like_number(cell) or dates.looks_like_time(cell)
    return isinstance(cell, int | float | date) and not isinstance(cell, bool)


def _is_missing(cell: object, notation: Notation = PLAIN) -> bool:
    return isinstance(cell, str) and numbers.is_missing_word(cell, notation)


def _is_rule(row: Row) -> bool:
    filled = [as_name(cell) for cell in row if not is_empty(cell)]
    is_whole = len(filled) >= len(row) - 2 and "---" in "|".join(filled)  # Markdown adds two
    return is_whole and _RULE.fullmatch("".join(filled)) is not None
