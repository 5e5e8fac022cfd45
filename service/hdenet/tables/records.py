"""Rows given as objects or as lists, turned into columns."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from hdenet.cells.arrays import Cells
from hdenet.errors import MAX_PROBLEMS, DataError, Problem, quote
from hdenet.model import names

_MAX_LAYOUTS = 1000


def transpose(rows: Iterable[Sequence[Any]], n_columns: int) -> list[Cells]:
    return list(zip(*rows, strict=True)) or [()] * n_columns


def pick(records: Sequence[Mapping[str, Any]], wanted: Sequence[str]) -> list[Cells]:
    """The columns of records that hold every wanted name exactly."""
    cells = map(itemgetter(*wanted), records)
    return transpose(cells, len(wanted)) if len(wanted) > 1 else [list(cells)]


def from_records(
    records: Sequence[Any], wanted: Sequence[str], errors: dict[int, Problem] | None = None
) -> list[Cells]:
    """The wanted columns. A row that lacks one raises, or is noted in `errors`.

    It then keeps the cells that it has, by which its owner will know it.
    """
    if all(type(record) is dict for record in records):
        try:
            return pick(records, wanted)
        except KeyError:
            pass
    matcher = _Matcher(wanted, MAX_PROBLEMS if errors is None else 1)
    blank = [None] * len(wanted)
    rows, problems = [], []
    for row, record in enumerate(records):
        found = matcher.match(record)
        if found.absent:
            problems += [Problem(row, name, text) for name, text in found.absent]
            rows.append(
                list(map(record.get, wanted)) if record and isinstance(record, dict) else blank
            )
        else:
            rows.append([record[key] for key in found.keys])
        if errors is None and len(problems) >= MAX_PROBLEMS:
            break
    _report(problems, errors)
    return transpose(rows, len(wanted))


def from_lists(
    header: list[str],
    rows: list[Any],
    wanted: Sequence[str],
    errors: dict[int, Problem] | None = None,
) -> list[Cells]:
    """The wanted columns of a header and rows of cells, with `errors` as in `from_records`."""
    positions = names.find(wanted, header)
    problems, whole = [], []
    blank = [None] * len(header)
    for i, row in enumerate(rows):
        is_whole = isinstance(row, list) and len(row) == len(header)
        whole.append(row if is_whole else blank)
        if not is_whole:
            got = f"has {len(row)}" if isinstance(row, list) else f"is {quote(row)}"
            problems.append(Problem(i, None, f"expected {len(header)} cells, but the row {got}"))
            if errors is None and len(problems) >= MAX_PROBLEMS:
                break
    _report(problems, errors)
    return pick(whole, positions)  # type: ignore[arg-type]


def _report(problems: list[Problem], errors: dict[int, Problem] | None) -> None:
    if errors is not None:
        errors.update({p.row: p for p in problems if p.row is not None})
    elif problems:
        raise DataError.of(problems)


class _Layout(NamedTuple):
    keys: Sequence[Any]
    absent: Sequence[tuple[str | None, str]]


class _Matcher:
    """Matches names once for each set of keys, since rows mostly share theirs."""

    def __init__(self, wanted: Sequence[str], n_problems: int) -> None:
        self._wanted, self._n_problems = wanted, n_problems
        self._layouts: dict[tuple[Any, ...], _Layout] = {}

    def match(self, record: object) -> _Layout:
        if not isinstance(record, Mapping):
            return _Layout([], [(None, f"expected an object of cells, got {quote(record)}")])
        keys = tuple(record)
        if keys in self._layouts:
            return self._layouts[keys]
        present = [str(key) for key in keys]
        positions = names.locate(self._wanted, present)
        if None not in positions:
            layout = _Layout([keys[i] for i in positions if i is not None], [])
        elif len(self._layouts) < _MAX_LAYOUTS:
            absent = names.absences(self._wanted, present, self._n_problems)
            layout = _Layout([], [(n, f"{text}; send null if it is unknown") for n, text in absent])
        else:  # looking for near names is too slow to do for every row
            layout = _Layout([], [(self._wanted[positions.index(None)], "is absent")])
        if len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[keys] = layout
        return layout
