"""`hdenet evaluate --by`: the scores of each group of rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hdenet.cells.arrays import Floats, read_numbers, refused
from hdenet.cells.notation import Notation
from hdenet.cli.display import SCORE_NAMES, aligned, score_text
from hdenet.model.predictions import Predictions
from hdenet.model.scores import main_score, margins, scores

_MOST_GROUPS, _N_BANDS = 50, 10
_MISSING, _OTHERS = "(missing)", "(others)"
_SHOWN = "log_loss", "accuracy", "roc_auc", "rmse", "mae", "relative_error", "bias", "cover"


def group_names(cells: Sequence[str | None], notation: Notation) -> list[str]:
    """Many numbers are put in bands. Of many other values, the rarer are put together."""
    counts = Counter(filter(None, cells))
    if len(counts) > _MOST_GROUPS:
        values = read_numbers(list(cells), notation)
        if not refused(values).any():
            return _bands(values)
    kept = dict(counts.most_common(_MOST_GROUPS))
    return [_MISSING if cell is None else cell if cell in kept else _OTHERS for cell in cells]


def by_group(
    names: Sequence[str], predictions: Predictions, labels: Floats, weights: Floats
) -> dict[str, dict[str, Any]]:
    """Numbers and bands in their order, and then the others, the largest first."""
    found, array = {}, np.array(names, object)
    for name, n_rows in sorted(Counter(names).most_common(), key=lambda item: _start(item[0])):
        rows = array == name
        given = predictions.take(rows), labels[rows], weights[rows]
        found[name] = {"n_rows": n_rows, **scores(*given), "margins": margins(*given)}
    return found


def summary(column: str, groups: dict[str, dict[str, Any]], predictions: Predictions) -> str:
    keys = [key for key in _SHOWN if any(key in found for found in groups.values())]
    loss = main_score(predictions.target)

    def text(found: dict[str, Any], key: str) -> str:
        margin = found["margins"].get(key)
        return score_text(found.get(key), margin if key == loss else None, margin)

    rows = [
        [name, f"{found['n_rows']:,}", *(text(found, key) for key in keys)]
        for name, found in groups.items()
    ]
    return aligned([[column, "rows", *map(SCORE_NAMES.get, keys)], *rows])


def _start(name: str) -> float:
    try:
        return float(name.partition(" to ")[0])
    except ValueError:
        return np.inf


def _bands(values: Floats) -> list[str]:
    is_missing = np.isnan(values)
    present = values[~is_missing]
    edges = np.quantile(present, np.arange(1, _N_BANDS) / _N_BANDS, method="lower")
    bands = np.where(is_missing, -1, np.searchsorted(edges, values))
    names = {-1: _MISSING}
    for band in np.unique(bands[~is_missing]).tolist():
        inside = values[bands == band]
        names[band] = f"{inside.min():.10g} to {inside.max():.10g}"
    return list(map(names.__getitem__, bands.tolist()))
