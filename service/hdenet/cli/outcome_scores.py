"""Scoring a joined log piece by piece: each version, each period, and a shadow beside its model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdenet.cli import comparing
from hdenet.cli.comparing import Scored
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.scores import main_score, margins, scores
from hdenet.model.targets import Target

Figures = dict[str, dict[str, float]]

_PIECE_CELLS = 200_000
_BY_PERIOD = "accuracy", "log_loss", "rmse", "mae", "cover"  # which add up over rows exactly


class Tally:
    """Figures of more rows than fit in memory, as the mean over large random pieces."""

    def __init__(self, measure: Callable[..., Figures], piece_cells: int) -> None:
        self._measure, self._piece_cells, self.n_rows = measure, piece_cells, 0
        self._waiting: list[Sequence[Scored]] = []
        self._pieces: list[tuple[int, Figures]] = []

    def add(self, *scored: Scored) -> None:
        """The same rows, as one model or several scored them."""
        self.n_rows += len(scored[0][1])
        self._waiting.append(scored)
        if sum(each[0][0].outputs.size for each in self._waiting) > self._piece_cells:
            self._measure_waiting()

    def figures(self) -> Figures:
        self._measure_waiting()
        terms: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
        for n_rows, figures in self._pieces:
            for kind, found in figures.items():
                for name, value in found.items():
                    terms[kind, name].append((n_rows, value))
        merged: Figures = defaultdict(dict)
        for (kind, name), pairs in terms.items():
            sizes, values = np.array(pairs).T
            shares = sizes / sizes.sum()
            if kind == "margins":
                merged[kind][name] = float(np.linalg.norm(shares * values))
            elif name == "rmse" and kind != "difference":
                merged[kind][name] = float(np.sqrt(shares @ values**2))
            else:
                merged[kind][name] = float(shares @ values)
        return merged

    def _measure_waiting(self) -> None:
        whole = [
            (Predictions.joined([p for p, _ in own]), np.concatenate([y for _, y in own]))
            for own in zip(*self._waiting, strict=True)
        ]
        self._waiting = []
        if whole and len(whole[0][1]):
            self._pieces.append((len(whole[0][1]), self._measure(*whole)))


class VersionScores:
    """One version of one model, live or as the shadow."""

    def __init__(self, found: dict[str, Any], target: Target, kind: int, unit: str) -> None:
        """`kind` says which numbering of the labels is its own. `unit` is NumPy's, of a period."""
        self.found, self.target, self._kind, self._unit = found, target, kind, unit
        self.counts: Counter[str] = Counter()
        self.whole = Tally(lambda s: {"scores": scores(*s), "margins": margins(*s)}, _PIECE_CELLS)
        self._periods: dict[str, Tally] = defaultdict(lambda: Tally(_period_figures, 0))

    def add(self, part: pa.Table) -> tuple[NDArray[np.uint64], Scored]:
        """Gives its labelled rows of the part, and which request and row each was."""
        found, is_own = self.found, pc.scalar(True)
        for name in ("model", "version", "is_shadow"):
            is_own &= pc.field(name) == found[name]
        rows = part.filter(is_own)
        self.counts["n_repeated"] += pc.sum(rows["n_repeats"]).as_py() or 0
        self.counts["n_unmatched"] += rows["y"].null_count
        rows = rows.filter(rows["y"].is_valid())
        predictions = self._predictions(rows)
        labels = pc.list_element(rows["y"], self._kind).to_numpy()
        if self.target.classes:
            self.counts["n_unseen"] += int((labels == len(self.target.classes)).sum())
        self.whole.add((predictions, labels))
        starts, periods = np.unique(self._starts(rows["time"].to_numpy()), return_inverse=True)
        for i, start in enumerate(starts):
            self._periods[str(start)].add((predictions.take(periods == i), labels[periods == i]))
        return rows["origin"].to_numpy(), (predictions, labels)

    def periods(self) -> list[dict[str, Any]]:
        return [
            {"start": start, "n_rows": tally.n_rows, **tally.figures()["scores"]}
            for start, tally in sorted(self._periods.items())
        ]

    def _starts(self, microseconds: NDArray[np.int64]) -> NDArray[np.datetime64]:
        times = microseconds.astype("datetime64[us]")
        if self._unit == "W":  # NumPy's weeks start on a Thursday
            return np.busday_offset(times.astype("datetime64[D]"), 0, "backward", "Mon")
        return times.astype(f"datetime64[{self._unit}]")

    def _predictions(self, rows: pa.Table) -> Predictions:
        if classes := self.target.classes:
            outputs = pc.list_flatten(rows["probabilities"]).to_numpy().reshape(-1, len(classes))
            chosen = pc.index_in(rows["label"], pa.array(list(map(label_text, classes))))
            return Predictions(self.target, outputs, chosen.to_numpy().astype(np.intp))
        values, low, high, levels = (rows[n].to_numpy() for n in ("value", "low", "high", "level"))
        found = Predictions(self.target, values[:, None], np.zeros(len(rows), np.intp))
        if self.found["level"]:  # rows at another level have no say in the cover
            is_usual = levels == self.found["level"]
            found.interval = np.where(is_usual[:, None], np.column_stack([low, high]), np.nan)
        return found


class ShadowScores:
    """A shadow beside the live version whose requests it scored."""

    def __init__(self, shadow: VersionScores, live: VersionScores) -> None:
        self.shadow, self.live, self.tally = shadow, live, Tally(_paired_figures, _PIECE_CELLS)

    def add(self, *both: tuple[NDArray[np.uint64], Scored]) -> None:
        _, *places = np.intersect1d(both[0][0], both[1][0], return_indices=True)
        pairs = zip(both, places, strict=True)
        self.tally.add(*((p.take(rows), labels[rows]) for (_, (p, labels)), rows in pairs))

    def result(self) -> dict[str, Any]:
        found, loss = self.tally.figures(), main_score(self.shadow.target)
        return {
            "shadow": {key: self.shadow.found[key] for key in ("model", "version")},
            "live": {key: self.live.found[key] for key in ("model", "version")},
            "n_rows": self.tally.n_rows,
            **found,
            "judged_by": loss,
            "verdict": comparing.verdict(found["difference"], found["margins"], loss),
        }


def _period_figures(scored: Scored) -> Figures:
    return {"scores": {k: v for k, v in scores(*scored).items() if k in _BY_PERIOD}}


def _paired_figures(shadow: Scored, live: Scored) -> Figures:
    found = comparing.compare(shadow, live, np.ones(len(live[1])))
    return {
        "shadow_scores": scores(*shadow),
        "live_scores": found["scores"],
        "difference": found["difference"],
        "margins": found["margins"],
    }
