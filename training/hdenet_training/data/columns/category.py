"""Fitting a column of categories."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from hdenet.cells import words
from hdenet.cells.arrays import Floats
from hdenet.cells.categories import is_code, min_category_rows, normalised
from hdenet.cells.numbers import looks_like_number
from hdenet.columns.category import CategoryColumn
from hdenet.columns.ngrams import pack
from hdenet.errors import CellError, quote
from hdenet_training.data import name_hints
from hdenet_training.data.columns.base import (
    MIN_ROWS_FOR_PATTERNS,
    Context,
    Fitter,
)
from hdenet_training.data.options import SPLIT_PARTS, TableOptions
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.notes import Note

MAX_CATEGORIES = 10_000
_MANY_LEVELS, _MOST_DIGESTS, _FEWEST_DIGESTED_ROWS = 500, 200_000, 2
_MOST_NODES, _FEWEST_NODE_ROWS = 2000, 30  # in a column of many levels

_EMAIL = re.compile(r"[^@\s]@[^@\s]+\.[^\W\d_]{2}")


class CategoryFitter(Fitter[CategoryColumn]):
    def fit(self, raw: RawColumn, context: Context) -> CategoryColumn | str:
        reason = why_not_categories(raw) or (None if context.is_forced else _why_left_out(raw))
        found = reason or _category_column(raw, may_be_long=not context.is_as_published)
        return found or "no value occurs often enough to learn from"

    def restricted(
        self, column: CategoryColumn, raw: RawColumn, values: Floats
    ) -> CategoryColumn | None:
        return _category_column(raw, may_be_long=bool(column.digests))

    def cautions(
        self, column: CategoryColumn, values: Floats, options: TableOptions
    ) -> Iterator[Note]:
        is_chosen = column.are_codes or column.name in options.categorical
        if column.rare_share > 0.5 and not is_chosen:
            yield Note(
                f"Most cells of {quote(column.name)} are too rare to learn as categories. If their "
                "letters mean something,",
                is_warning=True,
                option=f"pass --text {shlex.quote(column.name)}",
                parameter=f"pass text=[{column.name!r}]",
            )
        if (
            len(column.categories) > 1
            and {text.lower() for text in column.categories} <= SPLIT_PARTS.keys()
        ):
            yield Note(
                f"{quote(column.name)} is learned from like any other column. If it marks the rows "
                "to train and test on,",
                is_warning=True,
                option=f"pass --split {shlex.quote(column.name)}",
                parameter="pass it to fit as split=",
            )


def why_not_categories(raw: RawColumn) -> str | None:
    try:
        counts = raw.categories
    except CellError:
        return "holds lists, objects or other values that are neither text nor numbers"
    if not counts:
        return "empty"
    return "constant" if len(counts) == 1 and counts.total() == len(raw.sample) else None


def holds_addresses(texts: Sequence[str]) -> bool:
    """Whether most are e-mail addresses, with or without a name beside them."""
    found = (len(text.split()) <= 4 and "@" in text and _EMAIL.search(text[:300]) for text in texts)
    return 2 * sum(map(bool, found)) > len(texts)


def _why_left_out(raw: RawColumn) -> str | None:
    counts = raw.categories
    common, n_present = counts.most_common(1000), counts.total()
    if holds_addresses([text for text, _ in common]):
        return "e-mail addresses"
    if 2 * len(counts) > n_present:
        if name_hints.is_id(raw.name):
            return "an id, by its name"
        if name_hints.is_personal(raw.name):
            return "personal details, by its name (--text keeps it)"
        if np.mean([len(text.split()) for text, _ in common]) >= 4:
            return "text that has too few words in common (--text keeps it)"
    if len(counts) < 0.9 * n_present or n_present < MIN_ROWS_FOR_PATTERNS:
        return None
    if all(re.search(r"\d\d[:.]\d\d[:.]\d\d|\d:\d\d", text) for text in counts):
        return "times in a form that is not read; write them as 2024-03-25 14:30:00+01:00"
    return "an id: nearly every row has its own value"


def _category_column(raw: RawColumn, *, may_be_long: bool) -> CategoryColumn | None:
    """None if every category is too rare to learn."""
    n_rows = len(raw.sample)
    least = min_category_rows(n_rows)
    ranked = sorted(raw.categories.items(), key=lambda item: (-item[1], item[0]))
    kept = Counter({text: count for text, count in ranked[:MAX_CATEGORIES] if count >= least})
    if not kept:
        return None
    # A person's level must be as frequent as ever, even to be kept as a digest.
    least_digested = least if name_hints.is_personal(raw.name) else _FEWEST_DIGESTED_ROWS
    is_long = (
        may_be_long and len(ranked) > _MANY_LEVELS and ranked[_MANY_LEVELS][1] >= least_digested
    )
    if is_long:
        frequent = [item for item in ranked[1:_MOST_NODES] if item[1] >= _FEWEST_NODE_ROWS]
        kept = Counter(dict([ranked[0], *frequent]))
    twins: dict[str, list[str]] = {}
    for text in kept:
        twins.setdefault(normalised(text), []).append(text)
    exact_only, digests = set(), Counter[int]()
    for text, count in ranked[len(kept) :]:
        found = twins.get(normalised(text), [])
        if raw.has_leading_zeros and looks_like_number(text):
            exact_only.update(found)
        elif len(found) == 1:  # a rare spelling of a category that is kept
            kept[found[0]] += count
            continue
        if is_long:
            digests[words.digest(text)] += count
    by_count = sorted(digests.items(), key=lambda item: (-item[1], item[0]))[:_MOST_DIGESTS]
    stored = np.array([item for item in by_count if item[1] >= least_digested]).reshape(-1, 2)
    n_present = raw.categories.total()
    return CategoryColumn(
        name=raw.name,
        missing_share=(n_rows - n_present) / n_rows,
        categories=list(kept),
        shares=[count / n_rows for count in kept.values()],
        rare_share=(n_present - kept.total() - int(stored[:, 1].sum())) / n_rows,
        exact_only=sorted(exact_only),
        are_codes=all(map(is_code, kept)),
        digests=pack(stored[:, 0], "<u4"),
        digest_shares=pack(stored[:, 1] / n_rows, "<f4"),
    )
