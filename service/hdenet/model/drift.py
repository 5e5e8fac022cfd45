"""Counting recent rows into the bins of the training distribution, to compare the two."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.columns.histograms import N_BINS
from hdenet.model.cell_checks import usual_ranges
from hdenet.model.drift_baseline import SMOOTHING, baselines, noise
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.schema import Card

MISSING, UNUSUAL = N_BINS, N_BINS + 1
"""Two more bins: missing cells, and unknown categories or values far out of range."""

_N_SLICES = 6
_PIECE_ROWS, _BUFFER_ROWS = 2048, 512

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Watched:
    name: str
    kind: str
    """The column's kind, or `prediction`."""
    bins: dict[int, str]
    """The bins in use, and their labels."""
    alerts: bool = True


def psi(counts: Counts, expected: Floats) -> Floats:
    """The population stability index of each row of bins."""
    actual = counts / counts.sum(axis=1, keepdims=True)
    terms = (actual - expected) * np.log((actual + SMOOTHING) / (expected + SMOOTHING))
    return np.asarray(terms.sum(axis=1))


class DriftCounter:
    """A few rows are buffered and counted with others, so that they cost almost nothing."""

    def __init__(
        self,
        card: Card,
        window: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        target, columns = card.table.target, card.table.graph_columns
        low, high = usual_ranges(columns)
        expected = baselines(card)
        self.expected = np.zeros((len(expected), N_BINS + 2))
        self.noise = list(map(noise, expected))
        # The bounds of the usual range close each column's edges.
        self._edges = np.empty((len(expected), N_BINS + 1, 1))
        self._edges[:, 0, 0] = np.nextafter([*low, -np.inf], -np.inf)
        self._edges[:, 1:, 0] = np.array([*high, np.inf])[:, None]
        for j, baseline in enumerate(expected):
            bins, others = baseline.histogram, (baseline.missing_share, baseline.unusual_share)
            self._edges[j, 1 : len(bins.shares), 0] = bins.edges
            self.expected[j, : len(bins.shares)] = np.array(bins.shares) * (1 - sum(others))
            self.expected[j, [MISSING, UNUSUAL]] = others
        self.watched = []
        for column, baseline in zip(columns, expected, strict=False):
            labels = {i: str(i) for i in range(len(baseline.histogram.shares))}
            labels |= {MISSING: "missing", UNUSUAL: column.UNUSUAL}
            self.watched.append(Watched(column.name, column.kind, labels, column.ALERTS))
        mix = range(len(expected[-1].histogram.shares))
        names = (
            map(label_text, target.classes) if len(target.classes) == len(mix) else map(str, mix)
        )
        self.watched.append(Watched(target.name, "prediction", dict(enumerate(names))))

        self._window, self._clock = window, clock
        self._lock = threading.Lock()
        self._buffer = np.empty((len(expected), _BUFFER_ROWS))
        self._n_buffered = 0
        self._slices: deque[tuple[float, Counts]] = deque()
        self._total = np.zeros(self.expected.shape, np.int64)

    def observe(self, values: Floats, predictions: Predictions) -> None:
        values = values[:, : len(self._buffer) - 1]
        answers = predictions.chosen if predictions.target.classes else predictions.outputs[:, 0]
        if len(values) > _BUFFER_ROWS // 2:
            for start in range(0, len(values), _PIECE_ROWS):
                rows = slice(start, start + _PIECE_ROWS)
                counts = self._bin(np.vstack([values[rows].T, answers[rows]]))
                with self._lock:
                    self._add(counts)
            return
        with self._lock:
            if self._n_buffered + len(values) > _BUFFER_ROWS:
                self._empty_buffer()
            rows = slice(self._n_buffered, self._n_buffered + len(values))
            self._buffer[:-1, rows], self._buffer[-1, rows] = values.T, answers
            self._n_buffered = rows.stop

    def counts(self) -> tuple[Counts, Counts]:
        """[watched, bin] over the recent window, and since the start."""
        with self._lock:
            self._empty_buffer()
            self._forget()
            recent = sum((counts for _, counts in self._slices), np.zeros_like(self._total))
            return recent, self._total.copy()

    def _empty_buffer(self) -> None:
        if self._n_buffered:
            self._add(self._bin(self._buffer[:, : self._n_buffered]))
            self._n_buffered = 0

    def _bin(self, cells: Floats) -> Counts:
        """[watched, n_rows] -> [watched, bin]"""
        counts = np.zeros_like(self._total)
        with np.errstate():  # restores the buffer size, whose default makes NumPy copy rows
            np.setbufsize(256)
            counts[:, :N_BINS] -= np.diff(_count(cells[:, None] > self._edges))
        counts[:, MISSING] = _count(np.isnan(cells))
        counts[:, UNUSUAL] = cells.shape[1] - counts.sum(axis=1)
        return counts

    def _add(self, counts: Counts) -> None:
        self._forget()
        now = self._clock()
        if not self._slices or self._slices[-1][0] < now - self._window / _N_SLICES:
            self._slices.append((now, np.zeros_like(counts)))
        self._slices[-1][1][:] += counts
        self._total += counts

    def _forget(self) -> None:
        while self._slices and self._slices[0][0] < self._clock() - self._window:
            self._slices.popleft()


def _count(mask: NDArray[np.bool_]) -> Counts:
    counts: Counts = np.bitwise_count(np.packbits(mask, axis=-1)).sum(axis=-1, dtype=np.int64)
    return counts
