"""From a prepared table to a model file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from hdenet.model.predictions import Predictions
from hdenet.model.providers import Device
from hdenet.model.ranges import USUAL_LEVEL
from hdenet.model.schema import Card, Validation
from hdenet.model.scores import baseline_scores, margins, scores
from hdenet.model.targets import Target
from hdenet_training.compiler.export import decoded, export, predict
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.data.splits import ALWAYS_TRAINED
from hdenet_training.intervals import calibration
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Examples
from hdenet_training.network.fitting import Fit, OnEpoch, fit
from hdenet_training.network.hardware import choose_device, repeatable
from hdenet_training.network.hde_net import HDENet
from hdenet_training.network.totals import shift_ensemble
from hdenet_training.notes import Note
from hdenet_training.prediction_mix import prediction_mix
from hdenet_training.recipes import SEARCH_SECONDS, Preset, Recipe, recipe_for
from hdenet_training.text.learning import learn_text
from hdenet_training.verdicts import is_clearly_better, verdicts

_MOST_FOLDS = 4
_SHARP = 0.9  # R2
_BY_TIME = "the latest by --time, scored by a model of the earlier rows alone"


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
    rows: Rows
    """That it was fitted on, as the file encodes them."""
    validation_rows: Rows
    validation: Predictions
    notes: list[Note]

    @property
    def networks(self) -> list[HDENet]:
        return [found.network for found in self.fits]


@dataclass
class _Fitted:
    """Networks, and predictions for some rows from those that never trained on them."""

    fits: list[Fit]
    dataset: Dataset
    """With its text learned."""
    rows: Rows
    predictions: Predictions
    method: str

    @property
    def networks(self) -> list[HDENet]:
        return [found.network for found in self.fits]


def train(dataset: Dataset, options: FitOptions, on_epoch: OnEpoch = lambda *_: None) -> Trained:
    """Where there is little noise, the loss matters: a sum of effects suits the squared one."""
    options = replace(options, device=choose_device(options.device))
    first = _train(dataset, options, on_epoch)
    is_hurried = options.time_limit or options.preset == "best"
    if not dataset.is_loss_open or is_hurried or first.card.validation.scores.get("r2", 0) < _SHARP:
        return first
    second = _train(dataset.with_squared_loss(), options, on_epoch)
    if not is_clearly_better(second.validation, first.validation, first.validation_rows):
        return first
    second.notes.insert(
        0, Note("Loss: squared, held at zero, since it validated better than poisson.")
    )
    return second


def _train(dataset: Dataset, options: FitOptions, on_epoch: OnEpoch) -> Trained:
    limit = options.time_limit or (SEARCH_SECONDS if options.preset == "best" else math.inf)
    if dataset.earlier:
        shipped = _fit(dataset, options, limit / 2, on_epoch)
        scored = _fit(dataset.earlier, options, limit / 2, on_epoch)
        earlier = scored.dataset
        latest = predict(scored.networks, earlier.schema, earlier.test.values)
        scored = _Fitted(scored.fits, earlier, earlier.test, latest, _BY_TIME)
    else:
        shipped = scored = _fit(dataset, options, limit, on_epoch)

    dataset, schema = shipped.dataset, shipped.dataset.schema
    rows, predictions = scored.rows, scored.predictions
    if schema.target.ranges:
        reaches = calibration(predictions, rows)
        schema = schema.model_copy(update={"target": _calibrated(schema.target, reaches)})
        predictions.target = _calibrated(predictions.target, reaches)
    _add_usual_interval(predictions)
    validation = Validation(
        method=scored.method,
        n_rows=len(rows),
        scores=scores(predictions, rows.labels, rows.weights),
        margins=margins(predictions, rows.labels, rows.weights, rows.groups),
        baseline=baseline_scores(predictions.target, rows.labels, rows.weights),
        predictions=prediction_mix(shipped.networks, schema, shipped.rows, shipped.predictions),
    )
    tested: dict[str, Any] = {}
    if test := dataset.test:
        found = predict(shipped.networks, schema, test.values)
        _add_usual_interval(found)
        tested["test_scores"] = scores(found, test.labels, test.weights)
        tested["test_margins"] = margins(found, test.labels, test.weights, test.groups)
    card = Card(
        table=schema,
        preset=options.preset,
        seed=options.seed,
        n_rows=len(dataset.rows),
        left_out=dataset.left_out,
        validation=validation,
        **tested,
    )
    data = export(shipped.networks, card, dataset.rows.values)
    notes = verdicts(validation, predictions, rows, has_time_limit=bool(options.time_limit))
    return Trained(data, card, shipped.fits, dataset.rows, rows, predictions, notes)


def _fit(dataset: Dataset, options: FitOptions, seconds: float, on_epoch: OnEpoch) -> _Fitted:
    schema, device = dataset.schema, torch.device(options.device)
    recipe = recipe_for(
        options.preset,
        len(dataset.rows),
        is_regression=not schema.target.classes,
        **options.changes,
    )
    deadline = Deadline(seconds)
    split = dataset.split(min(recipe.n_members // recipe.n_kinds, _MOST_FOLDS), options.seed)
    is_validation = split.folds != ALWAYS_TRAINED
    dataset, texts = learn_text(dataset, split.folds, options.seed)
    schema = dataset.schema
    examples = Examples.of(schema, dataset.rows, split.folds, texts)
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
    shift_ensemble([found.network for found, _ in blend], examples.trainable())
    outputs = outputs.T
    raw = outputs.softmax(dim=1) if schema.target.classes else outputs
    rows = dataset.rows[is_validation]
    predictions = decoded(schema, raw.numpy(), rows.values)
    fits = [found for found, _ in blend]
    return _Fitted(fits, dataset, rows, predictions, method)


def _calibrated(target: Target, reaches: dict[str, object]) -> Target:
    return target.model_copy(
        update={"ranges": target.ranges and target.ranges.model_copy(update=reaches)}
    )


def _add_usual_interval(predictions: Predictions) -> None:
    if predictions.target.has_interval(USUAL_LEVEL):
        predictions.add_interval(USUAL_LEVEL)
