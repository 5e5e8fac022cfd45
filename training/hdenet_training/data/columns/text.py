"""Telling text from categories and ids. `hdenet_training.text` learns its n-grams."""

import heapq
import re
import shlex
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells import words
from hdenet.cells.arrays import MAX_CELL_LENGTH, Floats
from hdenet.cells.categories import min_category_rows
from hdenet.columns.histograms import Histogram
from hdenet.columns.text import LONGEST_FREQUENT, TextColumn, to_text
from hdenet_training.data import name_hints
from hdenet_training.data.columns.base import Context, Fitter
from hdenet_training.data.columns.category import (
    MAX_CATEGORIES,
    holds_addresses,
    why_not_categories,
)
from hdenet_training.data.raw_column import RawColumn

_N_SAMPLED = 2000
_FEWEST_VALUES, _MANY_VALUES, _SENTENCE_WORDS = 21, 50, 6
_RARE_ROWS, _RARE_SHARE = 10, 0.02
_FEWEST_SHARED_WORDS, _SHARED_SHARE = 3, 0.3
_WORD = re.compile(rb"[a-z]{2,}|[a-z]*[\x80-\xff][a-z\x80-\xff]*")
_UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\u2600-\u27bf\U0001f300-\U0001faff]{2}"
)
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese and emoji."""
_BETWEEN_WORDS = re.compile(r"[\s,;|]")
_LONGEST_ADDRESS = 12  # words


class TextFitter(Fitter[TextColumn]):
    def fit(self, raw: RawColumn, context: Context) -> TextColumn | str:
        """All that needs no split. Its n-grams are still to come."""
        if reason := why_not_categories(raw):
            return reason
        n_rows, digests = len(raw.sample), Counter[int]()
        for text, count in raw.categories.items():
            if len(text) <= LONGEST_FREQUENT:
                digests[words.digest(text)] += count
        ranked = sorted(digests.items(), key=lambda item: (-item[1], item[0]))[:MAX_CATEGORIES]
        return TextColumn(
            name=raw.name,
            missing_share=1 - raw.categories.total() / n_rows,
            mean_words=round(float(np.mean([len(words.split(t)) for t in _sample(raw)])), 1),
            frequent=[digest for digest, count in ranked if count >= min_category_rows(n_rows)],
            histogram=Histogram(edges=[], shares=[1.0]),
        )

    def restricted(self, column: TextColumn, raw: RawColumn, values: Floats) -> TextColumn | None:
        found = self.fit(raw, Context(values))
        return None if isinstance(found, str) else found


def is_text(raw: RawColumn) -> bool:
    """Whether the cells are many, share words, and are too varied to be learned one by one."""
    counts = raw.categories
    if len(counts) < _FEWEST_VALUES:
        return False
    sample = _sample(raw)
    is_mostly_unique = 2 * len(counts) > counts.total()
    mean_words = np.mean([len(text.split()) for text in sample])
    is_personal = is_mostly_unique and name_hints.is_personal(raw.name)
    if mean_words < _LONGEST_ADDRESS and (is_personal or holds_addresses(sample)):
        return False
    n_unspaced = sum(bool(_UNSPACED.search(text)) for text in sample)
    n_spaced = sum(bool(_BETWEEN_WORDS.search(text)) for text in sample)
    if 4 * (n_spaced + n_unspaced) < len(sample):
        return False
    # Ids have letters among their digits too, so only cells that repeat may count on such words.
    is_word = _WORD.fullmatch if is_mostly_unique else _WORD.search
    split = [set(filter(is_word, words.split(text))) for text in sample]
    spread = Counter(word for found in split for word in found)
    shared = {word for word, count in spread.items() if 1 < count < 0.95 * len(sample)}
    shared_share = np.mean([not shared.isdisjoint(found) for found in split])
    is_wordy = len(shared) >= _FEWEST_SHARED_WORDS and shared_share >= _SHARED_SHARE
    if mean_words >= _SENTENCE_WORDS and spread:
        return True
    if not (is_wordy or 2 * n_unspaced > len(sample)):
        return False
    n_rare = sum(count for count in counts.values() if count < _RARE_ROWS)
    is_composed = len(counts) >= _MANY_VALUES and 0 < len(spread) < len(sample)
    return bool(n_rare >= _RARE_SHARE * counts.total() or is_composed)


def texts_of(raw: RawColumn) -> tuple[NDArray[Any], Floats]:
    """Every row's text or None, and its digest, which stands in for it until it is learned.

    A cell that is too long to predict on is cut, and still learned from.
    """
    found: dict[int, str | None] = {}

    def read(cell: object) -> float:
        found[id(cell)] = text = to_text(
            cell[:MAX_CELL_LENGTH] if isinstance(cell, str) else cell, raw.file_notation
        )
        return np.nan if text is None else words.digest(text)

    cells, indices, _ = raw.tally
    digests = raw.read_tallied(read, f"; pass --ignore {shlex.quote(raw.name)}")
    return np.array([found.get(id(cell)) for cell in cells], object)[indices], digests


def _sample(raw: RawColumn) -> list[str]:
    """Of the different cells, chosen whatever the rows' order is."""
    return heapq.nsmallest(_N_SAMPLED, raw.categories, key=words.digest)
