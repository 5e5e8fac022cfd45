"""Putting the report together."""

import math
from typing import Any

import jinja2
import numpy as np
import torch
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hdenet.cells.arrays import Floats
from hdenet.cli import display
from hdenet.columns.base import Measure
from hdenet.model.compiled import CompiledModel
from hdenet.model.layout import Layout
from hdenet.model.schema import Schema
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.importances import importances
from hdenet_training.network.embeddings import DecisionEmbeddings
from hdenet_training.network.examples import network_inputs
from hdenet_training.network.routing import Piecewise
from hdenet_training.report import analysis, figures
from hdenet_training.training import Trained

_N_SAMPLE_ROWS, _N_IMPORTANCE_ROWS, _N_RESPONSE_ROWS = 5000, 1000, 300
_N_RANKED, _N_RESPONSES, _N_ROUTED = 20, 6, 3


def render(name: str, dataset: Dataset, trained: Trained) -> str:
    model, card = CompiledModel(trained.data, "cpu"), trained.card
    schema, fit = card.table, trained.fits[0]
    target, columns, embeddings = schema.target, schema.graph_columns, fit.network.embeddings
    sample = trained.rows[np.random.default_rng(0).permutation(len(trained.rows))[:_N_SAMPLE_ROWS]]
    moves = importances(model, sample.values[:_N_IMPORTANCE_ROWS])
    ranked = np.argsort(-moves, kind="stable").tolist()
    ranked = [j for j in ranked if j < len(schema.fed_columns)]

    curves = []
    plottable = [j for j in ranked if columns[j].levels or isinstance(columns[j], Measure)]
    for j in plottable[:_N_RESPONSES]:
        points = analysis.grid(schema, sample.values, j)
        outputs = analysis.response(model, sample.values[:_N_RESPONSE_ROWS], j, points)
        curves.append((columns[j], points, outputs))
    numerical = [j for j in ranked if columns[j].kind == "number"][:_N_ROUTED]
    panels = [_routing_panel(schema, embeddings, sample, j) for j in numerical]
    node_map = analysis.node_map(schema, fit, sample)
    errors = figures.confusion_and_calibration if target.classes else figures.residuals
    top = ranked[:_N_RANKED]
    with figures.style():
        drawn = {
            "learning": figures.learning_curves(fit),
            "errors": errors(trained.validation, trained.validation_rows),
            "importance": figures.importance([columns[j].name for j in top], moves[top], target),
            "responses": curves and figures.responses(curves, target),
            "routing": panels and figures.routing_weights(panels),
            "nodes": node_map and figures.nodes(node_map),
        }

    n_nodes = _node_counts(schema, embeddings)
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    return environment.get_template("report.html").render(
        name=name,
        version=model.version,
        card=card,
        notes=[note.for_command for note in (*dataset.notes, *trained.notes)],
        figures=drawn,
        node_map=node_map,
        columns=[(column, n_nodes.get(column.name, 0)) for column in schema.columns],
        display=display,
    )


def _routing_panel(schema: Schema, embeddings: DecisionEmbeddings, rows: Rows, j: int) -> Any:
    points = analysis.grid(schema, rows.values, j, n_points=300)
    values = np.tile(rows.values[:1], (len(points), 1))
    values[:, j] = points
    x = network_inputs(schema, values)[0].T[:, None]
    with torch.no_grad():
        weights = [  # bins are shown from empty to full, without their centring
            (r.kind, (r(x) + (r.mean if isinstance(r, Piecewise) else 0))[j, r.used[j]].numpy())
            for r in embeddings.routings
        ]
    return schema.graph_columns[j], points, weights, _thresholds(schema, rows, j)


def _thresholds(schema: Schema, rows: Rows, j: int) -> Floats:
    """Where a small decision tree on this column alone splits."""
    rows = rows[~np.isnan(rows.values[:, j])]
    if not rows:
        return np.empty(0)
    levels, ranks = np.unique(rows.values[:, j], return_inverse=True)
    kind = DecisionTreeClassifier if schema.target.classes else DecisionTreeRegressor
    tree = kind(max_leaf_nodes=5, min_samples_leaf=0.02, random_state=0)
    fitted = tree.fit(ranks[:, None], rows.labels).tree_
    return np.asarray(np.interp(fitted.threshold[fitted.feature >= 0], range(len(levels)), levels))


def _node_counts(schema: Schema, embeddings: DecisionEmbeddings) -> dict[str, int]:
    """In one member, with the nodes for missing and unknown."""
    routed = iter(
        1 + sum(int(r.used[j].sum()) for r in embeddings.routings)
        for j in range(embeddings.n_numbers)
    )
    counts = {column.name: column.n_nodes for column in schema.fed_columns}
    for place in Layout(schema).places:
        for column in place.block.number_sources() if place.is_fed else ():
            counts[column.name] += next(routed)
    for column in schema.fed_columns:
        counts[column.name] += math.prod(embeddings.text_shape[1:]) * bool(column.n_coordinates)
    return counts
