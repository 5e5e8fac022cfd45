"""From a prepared table to a model file."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hdenet.errors import listing
from hdenet.model.predictions import Predictions
from hdenet.model.ranges import USUAL_LEVEL
from hdenet.model.schema import Card, Validation
from hdenet.model.scores import baseline_scores, margins, scores
from hdenet.model.targets import Target
from hdenet_training.compiler.export import export, predict
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.intervals import calibration
from hdenet_training.network.fitting import Fit
from hdenet_training.network.hardware import choose_device
from hdenet_training.network.hde_net import HDENet
from hdenet_training.notes import Note
from hdenet_training.prediction_mix import prediction_mix
from hdenet_training.progress import OnStage, quietly
from hdenet_training.recipes import SEARCH_SECONDS
from hdenet_training.stages import FitOptions, Fitted, fit_ensemble, taught
from hdenet_training.verdicts import is_clearly_better, verdicts

_SHARP = 0.9  # R2
_BY_TIME = "the latest by --time, scored by a model of the earlier rows alone"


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


class _Models(NamedTuple):
    shipped: Fitted
    earlier: Fitted | None
    """Under `--time`, the model that is scored in its place."""

    def validation(self) -> tuple[Rows, Predictions]:
        if not self.earlier:
            return self.shipped.validation_rows, self.shipped.validation()
        dataset = self.earlier.dataset
        return dataset.test, predict(self.earlier.networks, dataset.schema, dataset.test.values)


def train(dataset: Dataset, options: FitOptions, on_stage: OnStage = quietly) -> Trained:
    options = replace(options, device=choose_device(options.device))
    models, notes = _ensembles(dataset, options, on_stage), []
    # Where there is little noise, the loss matters: a sum of effects suits the squared one.
    if dataset.is_loss_open and not (options.time_limit or options.preset == "best"):
        rows, first = models.validation()
        if scores(first, rows.labels, rows.weights).get("r2", 0) >= _SHARP:
            second = _ensembles(dataset.with_squared_loss(), options, on_stage)
            if is_clearly_better(second.validation()[1], first, rows):
                text = "Loss: squared, held at zero, since it validated better than poisson."
                models, notes = second, [Note(text)]
    shipped, earlier = (each and taught(each, options, on_stage).shift() for each in models)
    assert shipped is not None
    trained = _finished(_Models(shipped, earlier), options)
    return replace(trained, notes=notes + trained.notes)


def _ensembles(dataset: Dataset, options: FitOptions, on_stage: OnStage) -> _Models:
    limit = options.time_limit or (SEARCH_SECONDS if options.preset == "best" else math.inf)
    if not dataset.earlier:
        return _Models(fit_ensemble(dataset, options, limit, on_stage), None)
    both = dataset, dataset.earlier
    return _Models(*(fit_ensemble(each, options, limit / 2, on_stage) for each in both))


def _finished(models: _Models, options: FitOptions) -> Trained:
    """Scores the model, calibrates its intervals and compiles it."""
    shipped = models.shipped
    dataset, schema = shipped.dataset, shipped.dataset.schema
    rows, predictions = models.validation()
    if schema.target.ranges:
        reaches = calibration(predictions, rows)
        schema = schema.model_copy(update={"target": _calibrated(schema.target, reaches)})
        predictions.target = _calibrated(predictions.target, reaches)
    _add_usual_interval(predictions)
    validation = Validation(
        method=_BY_TIME if models.earlier else shipped.split.method,
        n_rows=len(rows),
        scores=scores(predictions, rows.labels, rows.weights),
        margins=margins(predictions, rows.labels, rows.weights, rows.groups),
        baseline=baseline_scores(predictions.target, rows.labels, rows.weights),
        predictions=prediction_mix(
            shipped.networks, schema, shipped.validation_rows, shipped.validation()
        ),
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
        teaching=shipped.teaching,
        **tested,
    )
    data = export(shipped.networks, card, dataset.rows.values)
    notes = verdicts(validation, predictions, rows, has_time_limit=bool(options.time_limit))
    if options.teachers and shipped.teaching and shipped.teaching.shipped == "ensemble":
        text = "The student fell short of the ensemble, so the file holds that, and owes nothing to"
        names = [type(given.estimator).__name__ for given in options.teachers]
        notes.append(Note(f"{text} {listing(names)}.", is_warning=True))
    return Trained(data, card, shipped.fits, dataset.rows, rows, predictions, notes)


def _calibrated(target: Target, reaches: dict[str, object]) -> Target:
    return target.model_copy(
        update={"ranges": target.ranges and target.ranges.model_copy(update=reaches)}
    )


def _add_usual_interval(predictions: Predictions) -> None:
    if predictions.target.has_interval(USUAL_LEVEL):
        predictions.add_interval(USUAL_LEVEL)
