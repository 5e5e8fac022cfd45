"""The stages of one fit: what the columns learn from the label, the ensemble, and the student."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hdenet.errors import HdenetError
from hdenet.model.predictions import Predictions
from hdenet.model.providers import Device
from hdenet.model.schema import TeacherScore, Teaching
from hdenet.model.scores import main_score, scores
from hdenet_training.compiler.export import decoded
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.data.splits import ALWAYS_TRAINED, Split
from hdenet_training.many_columns import choose_columns, is_wide
from hdenet_training.many_levels import learn_levels
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Examples
from hdenet_training.network.fitting import Fit, fit
from hdenet_training.network.hardware import repeatable
from hdenet_training.network.hde_net import HDENet
from hdenet_training.network.totals import shift_ensemble
from hdenet_training.progress import OnStage
from hdenet_training.recipes import COURSES, Preset, Recipe, recipe_for
from hdenet_training.teaching.estimator import Given
from hdenet_training.text.learning import learn_text

_MOST_FOLDS, _WIDE_FOLDS = 4, 2
_ENSEMBLE_SHARE = 0.5  # of the time limit
_FEWEST_TAUGHT_ROWS = 100
_FEWEST_SECONDS, _CELLS_PER_SECOND = 6.0, 1_000_000


@dataclass(frozen=True)
class FitOptions:
    preset: Preset = "default"
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the preset's recipe to override; None leaves one as it is."""
    seed: int = 0
    device: Device = "auto"
    time_limit: float | None = None
    teachers: Sequence[Given] = ()

    def __post_init__(self) -> None:
        if self.teachers and self.preset not in COURSES:
            raise HdenetError(f"a teacher needs the preset default or best, not {self.preset!r}")


@dataclass
class Fitted:
    """Networks that add up to a model, and what they were fitted on."""

    fits: list[Fit]
    dataset: Dataset
    """With its texts and levels learned, and its columns chosen."""
    split: Split
    recipe: Recipe
    """The preset's."""
    examples: Examples
    seconds_left: float | None
    """For teaching; None if there is to be none."""
    teaching: Teaching | None = None

    @property
    def networks(self) -> list[HDENet]:
        return [found.network for found in self.fits]

    @property
    def validation_rows(self) -> Rows:
        return self.dataset.rows[self.split.folds != ALWAYS_TRAINED]

    def validation(self) -> Predictions:
        """Each row's from the members that never trained on it."""
        return self.decoded(torch.stack([found.validation_outputs for found in self.fits]).sum(0))

    def decoded(self, outputs: Tensor) -> Predictions:
        schema = self.dataset.schema
        raw = outputs.T.softmax(dim=1) if schema.target.classes else outputs.T
        return decoded(schema, raw.numpy(), self.validation_rows.values)

    def shift(self) -> "Fitted":
        shift_ensemble(self.networks, self.examples.trainable())
        return self


def fit_ensemble(
    dataset: Dataset, options: FitOptions, seconds: float, on_stage: OnStage
) -> Fitted:
    device, preset = torch.device(options.device), options.preset
    is_regression = not dataset.schema.target.classes
    recipe = recipe_for(preset, len(dataset.rows), is_regression=is_regression, **options.changes)
    chooses_columns = preset != "paper" and is_wide(dataset.schema)
    most_folds = _WIDE_FOLDS if chooses_columns else _MOST_FOLDS
    split = dataset.split(min(recipe.n_members // recipe.n_kinds, most_folds), options.seed)
    will_teach = bool(options.teachers) or _can_teach(dataset, preset, seconds)
    whole = Deadline(seconds)
    deadline = whole.share(_ENSEMBLE_SHARE) if will_teach else whole

    with repeatable(options.seed, device):
        dataset, texts = learn_text(dataset, split.folds, options.seed)
        dataset, levels = learn_levels(dataset, split.folds, options.seed)
        coordinates = np.concatenate([levels, texts], axis=2)
        examples = Examples.of(dataset.schema, dataset.rows, split.folds, coordinates)
        if chooses_columns:
            dataset = choose_columns(dataset, examples, options.seed, on_stage("Choosing columns"))
            examples = Examples.of(dataset.schema, dataset.rows, split.folds, coordinates)
        validation, examples = examples.validation(), examples.to(device)
        on_step = on_stage("Searching for networks" if preset == "best" else "Fitting networks")

        def fit_one(each: Recipe) -> Fit:
            return fit(each, dataset.schema, examples, deadline, on_step)

        if preset == "best":
            from hdenet_training.search import search

            fixed = [name for name, value in options.changes.items() if value is not None]
            blend = search(recipe, fixed, fit_one, validation, deadline, options.seed)
            method = f"{split.method}; the search chose settings on them, so they flatter a little"
            split = replace(split, method=method)
        else:
            blend = [(fit_one(recipe), 1.0)]
    for found, share in blend:
        found.network.scale_outputs(share)
        found.validation_outputs = found.validation_outputs * share
    fits, seconds_left = [found for found, _ in blend], whole.seconds_left if will_teach else None
    return Fitted(fits, dataset, split, recipe, examples, seconds_left)


def taught(ensemble: Fitted, options: FitOptions, on_stage: OnStage) -> Fitted:
    """The student, or the ensemble if that is clearly better or was not meant to teach."""
    if ensemble.seconds_left is None:
        return ensemble
    deadline = Deadline(ensemble.seconds_left)
    deadline.start()
    from hdenet_training.teaching.distillation import Plan, teach

    plan = Plan(options.preset, ensemble.recipe, options.changes, options.seed, options.teachers)
    with repeatable(options.seed, torch.device(options.device)):
        found = teach(ensemble.fits, ensemble.dataset, ensemble.examples, plan, deadline, on_stage)
    rows, name = ensemble.validation_rows, main_score(ensemble.dataset.schema.target)

    def loss(outputs: Tensor) -> float:
        return scores(ensemble.decoded(outputs), rows.labels, rows.weights)[name]

    weights = dict(zip(found.blend.teachers, found.blend.weights, strict=True))
    teaching = Teaching(
        teachers=[
            TeacherScore(name=t.name, weight=weights.get(t, 0), loss=loss(t.validation_outputs))
            for t in found.teachers
        ],
        blend_loss=loss(found.blend.validation_outputs),
        student_loss=loss(found.student.validation_outputs),
        n_made_up_rows=found.n_made_up_rows,
        shipped="student" if found.is_student_shipped else "ensemble",
    )
    fits = [found.student] if found.is_student_shipped else ensemble.fits
    return replace(ensemble, fits=fits, teaching=teaching)


def _can_teach(dataset: Dataset, preset: Preset, seconds: float) -> bool:
    """A few rows cannot tell whether a student is good, and a short time is better spent whole."""
    has_time = seconds >= _FEWEST_SECONDS + dataset.rows.values.size / _CELLS_PER_SECOND
    return preset in COURSES and len(dataset.rows) >= _FEWEST_TAUGHT_ROWS and has_time
