"""Where a trained model's categories lie in the ball, and how much each matters to trees."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import spearmanr
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.manifold import ClassicalMDS

from hdenet.cells.arrays import Floats
from hdenet.columns.base import Measure
from hdenet.columns.category import FIRST_CATEGORY_NODE, CategoryColumn
from hdenet.model.schema import Schema
from hdenet_training.data.dataset import Rows
from hdenet_training.network.embeddings import DecisionEmbeddings
from hdenet_training.network.fitting import Fit

_MOST_NODES, _MOST_BOOSTED_CLASSES = 150, 3


@dataclass
class NodeMap:
    """Categorical decision nodes of the first member."""

    names: list[str]
    before: Floats
    after: Floats
    """[n_nodes + 1, 2], with the ball's origin last."""
    covers: Floats
    correlation: float
    """Spearman's, of distance from the origin with cover; NaN if either is constant."""
    p_value: float


def node_map(schema: Schema, fit: Fit, rows: Rows) -> NodeMap | None:
    categorical = [c for c in schema.fed_columns if isinstance(c, CategoryColumn)]
    nodes = [(j, k) for j, column in enumerate(categorical) for k in range(len(column.levels))]
    nodes = sorted(nodes, key=lambda node: -categorical[node[0]].shares[node[1]])[:_MOST_NODES]
    if len(nodes) < 3:
        return None
    before, after = (_distances(each, nodes) for each in (fit.initial, fit.network.embeddings))
    covers = _covers(schema, rows, nodes)
    radii = after[-1, :-1]
    correlation, p_value = (
        spearmanr(radii, covers) if np.ptp(covers) and np.ptp(radii) else [np.nan] * 2
    )
    flatten = ClassicalMDS(2, metric="precomputed").fit_transform
    names = [f"{categorical[j].name} = {categorical[j].categories[k]}" for j, k in nodes]
    return NodeMap(names, flatten(before), flatten(after), covers, correlation, p_value)


@torch.no_grad()
def _distances(embeddings: DecisionEmbeddings, nodes: list[tuple[int, int]]) -> Floats:
    """Equation 1 between all pairs of the nodes and the origin."""
    indices = [int(embeddings.first_nodes[j]) + FIRST_CATEGORY_NODE + k for j, k in nodes]
    points = embeddings.by_column(embeddings.nodes)[1][:, indices, 0].T.double()
    points = torch.cat([points, torch.zeros_like(points[:1])])
    distances = embeddings.ball.dist(points[:, None], points[None]).numpy()
    return np.asarray((distances + distances.T) / 2)


def _covers(schema: Schema, rows: Rows, nodes: list[tuple[int, int]]) -> Floats:
    """The mean share of rows at the boosted trees' splits on each category; 0 if there are none."""
    numbers, codes = np.hsplit(
        rows.values, [sum(isinstance(c, Measure) for c in schema.fed_columns)]
    )
    ranks = [np.unique(column, return_inverse=True)[1] for column in numbers.T]
    x = np.column_stack([*(codes[:, j] == k for j, k in nodes), *ranks])
    classes = np.argsort(schema.target.shares)[::-1][:_MOST_BOOSTED_CLASSES]
    targets = [rows.labels == k for k in classes[: 1 if len(classes) == 2 else None]] or [
        rows.labels
    ]
    total, n_splits = np.zeros((2, x.shape[1]))
    for y in targets:
        booster = GradientBoostingRegressor(
            n_estimators=50, max_depth=5, max_features=0.3, random_state=0
        )
        for tree in (estimator.tree_ for estimator in booster.fit(x, y).estimators_.ravel()):
            splits = tree.feature >= 0
            np.add.at(total, tree.feature[splits], tree.n_node_samples[splits] / len(x))
            np.add.at(n_splits, tree.feature[splits], 1)
    return np.asarray(total / n_splits.clip(1))[: len(nodes)]
