"""From a prepared table to a model file."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from hdenet.model.compiled import CompiledModel
from hdenet.model.drift import histogram
from hdenet.model.predictions import Predictions
from hdenet.model.providers import Device
from hdenet.model.schema import Card, Histogram, Validation
from hdenet.model.scores import baseline_scores, scores
from hdenet_training.compiler.export import export
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.data.splits import ALWAYS_TRAINED
from hdenet_training.network.examples import Examples
from hdenet_training.network.fitting import Fit, OnEpoch, fit
from hdenet_training.network.hardware import choose_device, repeatable
from hdenet_training.network.hde_net import HDENet
from hdenet_training.recipes import SEARCH_SECONDS, Preset, Recipe, recipe_for

_MOST_FOLDS = 4


@dataclass(frozen=True)
class FitOptions:
    preset: Preset = "default"
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the preset's recipe to override; None leaves one as it is."""
    seed: int = 0
    device: Device = "auto"
    time_limit: float | None = None


@dataclass
class Trained:
    data: bytes
    card: Card
    fits: list[Fit]
    validation_rows: Rows
    validation: Predictions

    @property
    def networks(self) -> list[HDENet]:
        return [found.network for found in self.fits]


def train(dataset: Dataset, options: FitOptions, on_epoch: OnEpoch = lambda *_: None) -> Trained:
    schema, device = dataset.schema, choose_device(options.device)
    recipe = recipe_for(
        options.preset,
        len(dataset.rows),
        is_regression=not schema.target.classes,
        **options.changes,
    )
    limit = options.time_limit or (SEARCH_SECONDS if options.preset == "best" else math.inf)
    deadline = time.monotonic() + limit
    split = dataset.split(min(recipe.n_members // recipe.n_kinds, _MOST_FOLDS), options.seed)
    is_validation = split.folds != ALWAYS_TRAINED
    examples = Examples.of(schema, dataset.rows, split.folds)
    held_out, examples = examples[torch.from_numpy(is_validation)], examples.to(device)

    def fit_one(each: Recipe) -> Fit:
        return fit(each, schema, examples, deadline, on_epoch)

    method = split.method
    with repeatable(options.seed, device):
        if options.preset == "best":
            from hdenet_training.search import search

            fixed = [name for name, value in options.changes.items() if value is not None]
            blend = search(recipe, fixed, fit_one, held_out, deadline, options.seed)
            method += "; the search chose its settings on them, so they flatter a little"
        else:
            blend = [(fit_one(recipe), 1.0)]
    outputs = torch.stack([found.validation_outputs * share for found, share in blend]).sum(dim=0)
    for found, share in blend:
        found.network.scale_outputs(share)
    outputs = outputs.T
    raw = outputs.softmax(dim=1) if schema.target.classes else outputs

    rows, predictions = dataset.rows[is_validation], Predictions.of(schema.target, raw.numpy())
    card = Card(
        table=schema,
        preset=options.preset,
        seed=options.seed,
        n_rows=len(dataset.rows),
        left_out=dataset.left_out,
        validation=Validation(
            method=method,
            n_rows=len(rows),
            scores=scores(predictions, rows.labels, rows.weights),
            baseline=baseline_scores(schema.target, rows.labels, rows.weights),
            predictions=_prediction_mix(predictions),
        ),
    )
    trained = Trained(b"", card, [found for found, _ in blend], rows, predictions)
    trained.data = export(trained.networks, card, dataset.rows.values)
    if test := dataset.test:
        tested = CompiledModel(trained.data, "cpu").predict(test.values)
        update = {"test_scores": scores(tested, test.labels, test.weights)}
        trained.card = card.model_copy(update=update)
        trained.data = export(trained.networks, trained.card, dataset.rows.values)
    return trained


def _prediction_mix(predictions: Predictions) -> Histogram:
    n_classes = len(predictions.target.classes)
    if not n_classes:
        return histogram(predictions.outputs[:, 0])
    counts = np.bincount(predictions.chosen, minlength=n_classes) + 0.5
    return histogram(np.arange(n_classes, dtype=np.float64), counts)
