"""From a fitted ensemble to the network that is shipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from hdenet_training.data.dataset import Dataset
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Examples
from hdenet_training.network.fitting import Fit, validation_loss
from hdenet_training.progress import OnStage
from hdenet_training.recipes import COURSES, Preset
from hdenet_training.teaching import trees
from hdenet_training.teaching.blend import Blend
from hdenet_training.teaching.estimator import EstimatorTeacher, Given
from hdenet_training.teaching.made_up_rows import MadeUpRows, RowMaker
from hdenet_training.teaching.student import Lessons, fit_student
from hdenet_training.teaching.teachers import Ensemble, Teacher

_TREES_SHARE = 0.35  # of the time that the ensemble leaves
_N_SEARCHED_KEPT = 4
_TOLERATED_LOSS, _STANDARD_ERRORS = 0.02, 2.0


@dataclass(frozen=True)
class Plan:
    preset: Preset
    changes: Mapping[str, Any]
    seed: int
    estimators: Sequence[Given] = field(default_factory=tuple)


@dataclass
class Taught:
    teachers: list[Teacher]
    """All that were tried, or under `best` the better ones."""
    blend: Blend
    student: Fit
    n_made_up_rows: int
    is_student_shipped: bool


def teach(
    fits: Sequence[Fit],
    dataset: Dataset,
    examples: Examples,
    plan: Plan,
    deadline: Deadline,
    on_stage: OnStage,
) -> Taught:
    """`fits` add up to the ensemble. `examples` are on the device that networks train on."""
    ensemble, on_cpu = Ensemble(fits, examples.labels.device), examples.to(torch.device("cpu"))
    maker, validation = (
        RowMaker(dataset.schema, dataset.rows, on_cpu, plan.seed),
        on_cpu.validation(),
    )
    others: list[Teacher] = []
    for given in plan.estimators:
        others.append(teacher := EstimatorTeacher(given, dataset, maker.every_row(), plan.seed))
        teacher.fit(on_stage(f"Fitting {teacher.name}"))
    others += _trees(dataset, maker.every_row(), plan, deadline.share(_TREES_SHARE), on_stage)
    blend = Blend(ensemble, others, validation)
    lessons, courses = Lessons(maker, blend), COURSES[plan.preset]
    student = fit_student(
        courses, fits[0].recipe, plan.changes, dataset.schema, examples, lessons, deadline, on_stage
    )
    is_worse = _is_clearly_worse(
        student.validation_outputs, ensemble.validation_outputs, validation
    )
    return Taught([ensemble, *others], blend, student, lessons.n_made_up, not is_worse)


def _trees(
    dataset: Dataset, real: MadeUpRows, plan: Plan, deadline: Deadline, on_stage: OnStage
) -> list[trees.Trees]:
    usual = trees.usual_trees(dataset.schema, real, plan.seed)
    fitted: list[trees.Trees] = []
    for i, each in enumerate(usual):
        if deadline.seconds_left > 0:
            each.fit(deadline.share(1 / (len(usual) - i)), on_stage(f"Fitting {each.name}"))
            fitted.append(each)
    if plan.preset != "best":
        return fitted
    searched: list[trees.Trees] = []
    validation, on_step = real.examples.validation(), on_stage("Trying other trees")
    for each in trees.random_trees(dataset.schema, real, plan.seed):
        if deadline.seconds_left <= 0:
            break
        each.fit(deadline, on_step)
        searched.append(each)
        searched.sort(key=lambda found: validation_loss(validation, found.validation_outputs))
        del searched[_N_SEARCHED_KEPT:]
    return fitted + searched


def _is_clearly_worse(first: Tensor, second: Tensor, validation: Examples) -> bool:
    """By more than matters, and by more than the luck of the rows explains."""
    ours, theirs = validation.losses(torch.stack([first, second])).double()
    excess, error = (ours - theirs).mean(), (ours - theirs).std() / len(ours) ** 0.5
    matters = _TOLERATED_LOSS * theirs.mean() + validation.loss.negligible
    return not excess <= max(matters, _STANDARD_ERRORS * error)
