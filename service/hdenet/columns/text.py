"""Text: a routing over hashed n-grams.

Each word, pair of words and run of characters that training kept has a vector of coordinates. A
cell's are the sum of its n-grams', scaled for its length, and weigh the column's decision nodes.
A cell that was frequent in training has a node of its own too, as a category has.
"""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from hdenet.cells import words
from hdenet.cells.arrays import REFUSED, Cells, Floats, check_length, distinct, is_arrow
from hdenet.cells.categories import UNKNOWN, to_category
from hdenet.cells.notation import Notation
from hdenet.columns.base import Block, Column, Inputs, Reader
from hdenet.columns.category import FIRST_CATEGORY_NODE, CategoryColumn, nodes_of
from hdenet.columns.histograms import Baseline, Histogram
from hdenet.columns.ngrams import Ngrams
from hdenet.errors import CellError

# The columns of an n-gram's vector: two sums that need no label, and then its coordinates.
FINGERPRINT, SQUARED_WEIGHT, FIRST_COORDINATE = 0, 1, 2

LONGEST_FREQUENT = 120
"""A longer cell gets no node of its own."""

_FEW_ROWS = 4


class TextColumn(Column):
    """A cell's value, which only drift looks at, is its fingerprint.

    That adds a number near 1, set by its hash, for each word that training knew well. So it moves
    with the length, the language and the choice of words, and needs no label.

    Its details are its index among the `frequent`, and then its coordinates.
    """

    kind: Literal["text"] = "text"
    mean_words: float
    histogram: Histogram
    centers: list[float] = []
    """Subtracted from each coordinate."""
    typical: list[list[float]] = []
    """Values and details, each the mean of an equal share of the rows. Made-up rows take them."""
    frequent: list[int]
    """The digests of whole cells, most frequent first."""
    hashes: str = ""
    """The n-grams', rising: little-endian uint32, in base64."""
    vectors: str = ""
    """[n_ngrams, 2 + n_coordinates], likewise in float16. A word's includes those of its runs."""

    TITLE = "text"
    JSON_TYPES = CategoryColumn.JSON_TYPES
    BULKY = {"frequent", "hashes", "vectors", "centers", "typical"}

    @classmethod
    def block(cls, columns: Sequence[Self]) -> "Texts":
        return Texts(columns)

    @property
    def n_coordinates(self) -> int:
        return len(self.centers)

    @property
    def n_details(self) -> int:
        return 1 + self.n_coordinates

    @property
    def n_nodes(self) -> int:
        return FIRST_CATEGORY_NODE + len(self.frequent)

    def summary(self) -> str:
        frequent = f"; {len(self.frequent):,} frequent cells are categories too"
        return f"{self.mean_words:g} words on average" + frequent * bool(self.frequent)

    def description(self) -> str:
        return "Text, in any script."

    def example(self) -> str:
        return "any text"

    def made_up(self, n_rows: int) -> Floats:
        share = (1 - self.missing_share) / len(self.typical)
        chosen = self.spread(range(len(self.typical)), [share] * len(self.typical), n_rows)[:, 0]
        rows = np.array([*self.typical, [np.nan] * (1 + self.n_details)])
        return np.asarray(rows[np.nan_to_num(chosen, nan=-1).astype(np.intp)])

    def usual_range(self) -> tuple[float, float]:
        return 0.0, 1e30

    def why_unusual(self, value: float, cell: object) -> str:
        raise AssertionError("no text is unusual")

    def change_from(self, old: Column) -> str | None:
        return None if old.JSON_TYPES == self.JSON_TYPES else "type"

    def baseline(self, n_rows: int) -> Baseline:
        return Baseline.of(self.histogram, self.missing_share, n_rows)


class Texts(Block[TextColumn]):
    """A model's text columns all have as many coordinates."""

    def __init__(self, columns: Sequence[TextColumn]) -> None:
        super().__init__(columns)
        self._width = FIRST_COORDINATE + columns[0].n_coordinates
        self._centers = np.array([column.centers for column in columns])
        self._frequent = [{digest: i for i, digest in enumerate(c.frequent)} for c in columns]
        hashes, vectors = [c.hashes for c in columns], [c.vectors for c in columns]
        self._ngrams = Ngrams(hashes, vectors, self._width)

    def reader(self, column: TextColumn, notation: Notation) -> Reader:
        return lambda cell: math.nan if to_text(cell, notation) is None else 0.0

    def read(
        self, columns: Sequence[Cells], notation: Notation, values: Floats, details: Floats
    ) -> None:
        """Each different text is read once. The last two places are for missing and refused."""
        texts: list[str] = []
        codes: list[float] = []
        sizes, places = [], []
        for cells, frequent in zip(columns, self._frequent, strict=True):
            is_few = len(cells) <= _FEW_ROWS and not is_arrow(cells)
            cells, indices = (cells, None) if is_few else distinct(cells)
            found, start = [], len(texts)
            for cell in cells:
                try:
                    text = to_text(cell, notation)
                except CellError:
                    found.append(-1)
                    continue
                found.append(-2 if text is None else len(texts))
                if text is not None:
                    texts.append(text)
                    may_recur = frequent and len(text) <= LONGEST_FREQUENT
                    codes.append(
                        frequent.get(words.digest(text), UNKNOWN) if may_recur else UNKNOWN
                    )
            sizes.append(len(texts) - start)
            places.append(found if indices is None else np.array(found, np.intp)[indices])

        table, owners = np.empty((len(texts) + 2, self._width)), np.arange(len(sizes)).repeat(sizes)
        self._ngrams.sums(texts, owners, read := table[:-2])
        coordinates = read[:, FIRST_COORDINATE:]
        coordinates /= np.sqrt(np.maximum(read[:, SQUARED_WEIGHT, None], 1))
        coordinates -= self._centers.take(owners, 0)
        read[:, SQUARED_WEIGHT], table[-2:], table[-1, FINGERPRINT] = codes, math.nan, REFUSED
        rows = table.take(np.array(places, np.intp), 0).transpose(0, 2, 1)
        values[:], details[:] = rows[:, 0], rows[:, 1:].reshape(details.shape)

    def inputs(self, values: Floats, details: Floats) -> Inputs:
        each = details.reshape(*values.shape, self._width - 1)
        coordinates = each[..., 1:].reshape(len(values), self._centers.size)
        coordinates = np.where(np.isnan(coordinates), 0, coordinates)  # the missing node says so
        return {"categories": nodes_of(each[..., 0]), "texts": coordinates}


def to_text(cell: object, notation: Notation) -> str | None:
    check_length(cell)
    return to_category(cell, notation)
