"""Putting the report together."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jinja2
import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hdenet.cells.arrays import Floats
from hdenet.cli import display
from hdenet.model.compiled import CompiledModel
from hdenet.model.layout import Layout
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.schema import Schema
from hdenet.model.scores import confusion
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.importances import importances
from hdenet_training.network.embeddings import DecisionEmbeddings
from hdenet_training.network.examples import network_inputs
from hdenet_training.network.routing import Piecewise
from hdenet_training.report import analysis, drawing, figures
from hdenet_training.report.responses import grid, responses
from hdenet_training.thresholds import rare_class_sweep, threshold_table
from hdenet_training.training import Trained

_N_SAMPLE_ROWS, _N_IMPORTANCE_ROWS, _N_RESPONSE_ROWS = 5000, 1000, 300
_N_RANKED, _N_RESPONSES, _N_ROUTED, _MOST_CLASSES = 20, 6, 3, 12


def render(name: str, dataset: Dataset, trained: Trained) -> str:
    model, card = CompiledModel(trained.data, "cpu"), trained.card
    schema, fit = card.table, trained.fits[0]
    target, columns, embeddings = schema.target, schema.graph_columns, fit.network.embeddings
    sample = trained.rows[np.random.default_rng(0).permutation(len(trained.rows))[:_N_SAMPLE_ROWS]]
    moves = importances(model, sample.values[:_N_IMPORTANCE_ROWS])
    ranked = [j for j in np.argsort(-moves, kind="stable").tolist() if j < len(schema.fed_columns)]
    candidates = ranked[: 2 * _N_RESPONSES]  # since a text has no curve
    found = (list(responses(model, sample.values, _N_RESPONSE_ROWS, j)) for j in candidates)
    curves = list(islice(filter(None, found), _N_RESPONSES))
    routed = [j for j in ranked if columns[j].IS_NUMBER and len(grid(sample.values[:, j])) > 2]
    node_map = analysis.node_map(schema, fit, sample)
    validation = trained.validation, trained.validation_rows
    sweep = rare_class_sweep(*validation)
    with drawing.style():
        drawn = {
            "learning": figures.learning_curves(fit),
            "errors": [figures.calibration_curve(*validation)]
            if target.classes
            else list(figures.residuals(*validation)),
            "precision": sweep and figures.precision_and_recall(sweep, target),
            "responses": [figures.response(each, target) for own in curves for each in own],
            "routing": [
                p for j in routed[:_N_ROUTED] for p in _routing(schema, embeddings, sample, j)
            ],
            "nodes": node_map and list(figures.nodes(node_map)),
        }

    n_nodes, notes = _node_counts(schema, embeddings), (*trained.notes, *dataset.notes)
    by_name = {column.name: move for column, move in zip(columns, moves, strict=True)}
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    return environment.get_template("report.html").render(
        name=name,
        version=model.version,
        card=card,
        warnings=[f"{note.text} {note.option}" for note in notes if note.is_warning],
        notes=[note.for_command for note in notes if not note.is_warning],
        is_weighted=np.ptp(trained.validation_rows.weights) > 0,
        thresholds=sweep and threshold_table(sweep, target.threshold),
        positive=target.positive is not None and label_text(target.classes[target.positive]),
        confusion=target.classes and _confusion(*validation),
        ranked=[(columns[j].name, moves[j]) for j in ranked[:_N_RANKED]],
        legend=figures.legend(target),
        node_map=node_map,
        columns=[(c, by_name[c.name], n_nodes.get(c.name, 0)) for c in schema.columns],
        display=display,
        number=drawing.number,
        **drawn,
    )


def _confusion(predictions: Predictions, rows: Rows) -> dict[str, Any]:
    """The rarest classes share a last row and column, if there are many."""
    target, counts = predictions.target, confusion(predictions, rows.labels, rows.weights)
    names = list(map(label_text, target.classes))
    if len(names) > _MOST_CLASSES:
        shown = np.sort(np.argsort(target.shares)[::-1][: _MOST_CLASSES - 1])
        groups = np.eye(len(names))[shown]
        groups = np.vstack([groups, 1 - groups.sum(axis=0)])
        counts = groups @ counts @ groups.T
        names = [*(names[k] for k in shown), f"{len(names) - len(shown)} rarer classes"]
    return {"names": names, "counts": counts.tolist()}


def _routing(
    schema: Schema, embeddings: DecisionEmbeddings, rows: Rows, j: int
) -> Iterator[figures.Picture]:
    ends, thresholds = grid(rows.values[:, j]), _thresholds(schema, rows, j)
    values = np.tile(rows.values[:1], (300, 1))
    values[:, j] = points = np.linspace(ends[0], ends[-1], len(values))
    x = network_inputs(schema, values)[0].T[:, None]
    for routing in embeddings.routings:
        # Bins are shown from empty to full, without their centring.
        weights = routing(x) + (routing.mean if isinstance(routing, Piecewise) else 0)
        title = f"{schema.graph_columns[j].name}: {routing.kind}"
        yield figures.routing_weights(
            title, points, weights[j, routing.used[j]].numpy(), thresholds
        )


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
    for column in Layout(schema).number_sources():
        counts[column.name] += next(routed)
    for column in schema.fed_columns:
        counts[column.name] += math.prod(embeddings.text_shape[1:]) * bool(column.n_coordinates)
    return counts
