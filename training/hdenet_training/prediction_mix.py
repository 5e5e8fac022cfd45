"""The mix of predictions that unchanged traffic will get, against which drift is judged."""

from collections.abc import Sequence

import numpy as np

from hdenet.columns.histograms import Histogram, histogram
from hdenet.model.predictions import Predictions
from hdenet.model.schema import Schema
from hdenet_training.compiler.export import predict
from hdenet_training.data.copies import row_ids
from hdenet_training.data.dataset import Rows
from hdenet_training.data.raw_column import Mask
from hdenet_training.network.hde_net import HDENet

_MOST_ROWS = 5000
_MOST_CROSSING = 0.4


def prediction_mix(
    networks: Sequence[HDENet], schema: Schema, rows: Rows, unseen: Predictions
) -> Histogram:
    """`unseen` holds each row's prediction from the members that never trained on it.

    That stands in for a new row. But a row that recurs will come again as it is, and will get the
    whole ensemble's answer.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
    whole, ids = predict(networks, schema, rows.values[sample]), row_ids(rows.values[sample])
    first_of_kind = np.unique(ids, return_index=True)[1][ids]
    recurs = np.bincount(ids)[ids] > 1
    if n_classes := len(schema.target.classes):
        chosen = np.where(recurs, whole.chosen, unseen.chosen[sample])
        counts = np.bincount(chosen, minlength=n_classes) + 0.5
        return histogram(np.arange(n_classes, dtype=np.float64), counts)
    served = whole.outputs[first_of_kind, 0]
    expected = np.where(recurs, served, unseen.outputs[sample, 0])
    edges = [edge for edge in histogram(expected).edges if _holds(served > edge, expected > edge)]
    sizes = np.bincount(np.searchsorted(edges, expected), minlength=len(edges) + 1)
    return Histogram(edges=edges, shares=(sizes / len(expected)).tolist())


def _holds(first: Mask, second: Mask) -> bool:
    """Whether two models put most of a bin edge's smaller side on that side.

    Where they do not, the predictions vary by little more than noise, and would drift by chance.
    """
    return bool(np.mean(first != second) <= _MOST_CROSSING * min(second.mean(), 1 - second.mean()))
