"""Categories, held as their index among those that training kept.

In a column of very many levels, only the frequent ones have a name and a node. The rest are known
by their digests, and every level has coordinates, as a text has.
"""

import functools
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Cells, Floats, as_floats
from hdenet.cells.categories import UNKNOWN, Codes, min_category_rows
from hdenet.cells.notation import PLAIN, Notation
from hdenet.columns.base import Block, Column, Inputs, Reader, chained
from hdenet.columns.histograms import N_BINS, Baseline, histogram, n_bins_for
from hdenet.columns.ngrams import unpack
from hdenet.errors import CellError, listing, percent, quote

# A category column's nodes, as the graph numbers them.
MISSING_NODE, UNKNOWN_NODE, FIRST_CATEGORY_NODE = 0, 1, 2

_N_SHOWN = 10
_UNCERTAIN_ROWS = 30  # a category with fewer may owe its rank, or its place in the file, to luck
_FEWEST_ROWS = 0.5  # that a stored category is expected in, since PSI magnifies a share near zero
_HELD_OUT, _N_DRAWS = 0.1, 20_000
_RARE_VARIANCE = 6  # about how much noisier their corrected shares are than plain ones


class CategoryColumn(Column):
    kind: Literal["category"] = "category"
    categories: list[str]
    """Most frequent first."""
    shares: list[float]
    rare_share: float
    """The share of rows whose category was too rare to store."""
    exact_only: list[str] = []
    """Categories with a rare look-alike, such as 02116 beside 2116, that must stay distinct."""
    are_codes: bool = False
    """Whether all are whole numbers, which a spreadsheet may write with thousands separators."""
    digests: str = ""
    """Of the levels after the `categories`: little-endian uint32, in base64."""
    digest_shares: str = ""
    """Theirs, likewise in float32."""
    vectors: str = ""
    """[n_levels, width], likewise in float16."""
    width: int = 0

    TITLE = "categorical"
    JSON_TYPES = str, int, float, bool
    UNUSUAL = "unknown"
    BULKY = {"digests", "digest_shares", "vectors"}

    @classmethod
    def block(cls, columns: Sequence[Self]) -> "Categories":
        return Categories(columns)

    @property
    def n_nodes(self) -> int:
        return FIRST_CATEGORY_NODE + len(self.categories)

    @property
    def n_coordinates(self) -> int:
        return self.width

    @property
    def n_levels(self) -> int:
        return len(self._all_shares())

    @property
    def levels(self) -> Sequence[str]:
        return self.categories

    @property
    def closed_levels(self) -> Sequence[str]:
        return () if self.rare_share or self.are_codes or self.digests else self.categories

    def summary(self) -> str:
        rare = f"; {percent(self.rare_share)} too rare to learn" if self.rare_share else ""
        n_more = self.n_levels - len(self.categories)
        return (
            listing(self.categories) + f"; {n_more:,} more by their digests" * bool(n_more) + rare
        )

    def description(self) -> str:
        shown = ", ".join(self.categories[:_N_SHOWN]).replace("`", "'")
        return f"A category, such as `{' '.join(shown.split())}`."  # as code, so never markup

    def example(self) -> str:
        return self.categories[0]

    def made_up(self, n_rows: int) -> Floats:
        codes = [*range(self.n_levels), UNKNOWN]
        return self.spread(codes, [*self._all_shares(), self.rare_share], n_rows)

    def usual_range(self) -> tuple[float, float]:
        return 0, self.n_levels - 1

    def why_unusual(self, value: float, cell: object) -> str:
        return f"unknown category {quote(cell)}"

    def change_from(self, old: Column) -> str | None:
        return None if old.JSON_TYPES == self.JSON_TYPES else "type"  # text takes the same cells

    def baseline(self, n_rows: int) -> Baseline:
        shares, n_telling = self._all_shares(), float(n_rows)
        counts = (shares * n_rows).round().astype(np.int64)
        is_rare = counts < _UNCERTAIN_ROWS
        if is_rare.sum() > (0 if self.rare_share else N_BINS):
            n_telling /= 1 + _RARE_VARIANCE * shares[is_rare].sum()
            least = counts.min() if self.digests else min_category_rows(n_rows)
            shares[is_rare] *= _fresh_ratios(counts[is_rare], least)
        codes = np.arange(len(shares), dtype=np.float64)
        bins = histogram(codes, shares, n_bins_for(n_telling * shares.sum()))
        lost = max(0.0, float((self._all_shares() - shares).sum()))
        return Baseline(bins, self.missing_share, self.rare_share + lost, n_telling)

    def _all_shares(self) -> Floats:
        return np.append(self.shares, unpack(self.digest_shares, "<f4"))


class Categories(Block[CategoryColumn]):
    def __init__(self, columns: Sequence[CategoryColumn]) -> None:
        super().__init__(columns)
        self._positions = {column.name: j for j, column in enumerate(columns)}
        self._codes = functools.lru_cache(4)(functools.partial(_codes_of, columns))
        self._codes(frozenset())
        # A table's first rows are for the missing and unknown nodes.
        self._tables = {
            j: np.pad(
                unpack(c.vectors, "<f2").reshape(-1, c.width), ((FIRST_CATEGORY_NODE, 0), (0, 0))
            )
            for j, c in enumerate(columns)
            if c.width
        }
        self._long = [j for j, column in enumerate(columns) if column.digests]

    def reader(self, column: CategoryColumn, notation: Notation) -> Reader:
        return self._codes(notation.na_tokens)[self._positions[column.name]].read

    def read_lists(
        self,
        columns: Sequence[Cells],
        notation: Notation,
        values: Floats,
        details: Floats,
        is_validated: bool,
    ) -> None:
        with suppress(TypeError, CellError):  # some cell is unhashable or refused
            found = chained(map(Codes.of_each, self._codes(notation.na_tokens), columns))
            values[:] = as_floats(found).reshape(values.shape)
            return
        self.read(columns, notation, values, details)

    def inputs(self, values: Floats, details: Floats) -> Inputs:
        inputs = {"categories": (nodes := nodes_of(values))}
        if self._tables:
            found = [t.take(nodes[:, j].astype(np.intp), 0) for j, t in self._tables.items()]
            inputs["texts"] = np.concatenate(found, axis=1)
        for j in self._long:
            nodes[nodes[:, j] >= self.columns[j].n_nodes, j] = UNKNOWN_NODE
        return inputs


def nodes_of(codes: Floats) -> Floats:
    """`fmax` turns NaN into its other argument; `UNKNOWN` lands on the node between."""
    nodes: Floats = np.fmax(codes + FIRST_CATEGORY_NODE, MISSING_NODE)
    return nodes


def _codes_of(columns: Sequence[CategoryColumn], na_tokens: frozenset[str]) -> list[Codes]:
    notation = Notation(na_tokens=na_tokens) if na_tokens else PLAIN
    return [
        Codes(c.categories, notation, c.exact_only, c.are_codes, unpack(c.digests, "<u4").tolist())
        for c in columns
    ]


def _fresh_ratios(counts: NDArray[np.int64], least: int) -> Floats:
    """Each rare category's share of new rows, as a multiple of its share of training's.

    It was stored because it happened to reach `least` rows, so its own share flatters. This repeats
    training's choice and ranking on most of the rows, and sees where the others fall.
    """
    generator = np.random.RandomState(0)  # its stream never changes, so that replicas agree
    held = generator.binomial(counts, _HELD_OUT, (_N_DRAWS // len(counts) + 1, len(counts)))
    rest = counts - held
    ranked = np.argsort(generator.random_sample(rest.shape) - rest, axis=1)
    known = np.take_along_axis(held * (rest >= least), ranked, axis=1)
    shares = known.sum(axis=0) / held.sum()
    return np.asarray((shares * counts.sum()).clip(_FEWEST_ROWS) / counts)
