"""From a fitted ensemble to the network that is shipped."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hdenet.model.schema import Schema
from hdenet_training.data.dataset import Dataset
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Examples
from hdenet_training.network.fitting import Fit, fit, validation_loss
from hdenet_training.progress import OnStage
from hdenet_training.recipes import COURSES, Preset, Recipe, student_recipe
from hdenet_training.teaching import trees
from hdenet_training.teaching.blend import Blend
from hdenet_training.teaching.estimator import EstimatorTeacher, Given
from hdenet_training.teaching.lessons import LessonMaker
from hdenet_training.teaching.made_up_rows import MadeUpRows, RowMaker
from hdenet_training.teaching.teachers import Ensemble, Teacher

_TREES_SHARE = 0.35  # of the time that the ensemble leaves
_LESSONS_SHARE = 0.3  # of what those leave
_LONGER = 2.5  # times as long as the last course is needed to begin another
_N_SEARCHED_KEPT = 4


class _Slack(NamedTuple):
    """A loss is worse if it is higher by over this share, and by more than chance explains."""

    share: float
    n_standard_errors: float


_CLOSE, _SHIPPABLE = _Slack(0.005, 1.0), _Slack(0.02, 2.0)


@dataclass(frozen=True)
class Plan:
    preset: Preset
    recipe: Recipe
    """The ensemble's, before any search."""
    changes: Mapping[str, Any]
    seed: int
    estimators: Sequence[Given]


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
    lessons = LessonMaker(maker, blend)
    student = _student(dataset.schema, examples, blend, lessons, plan, deadline, on_stage)
    is_worse = _is_worse(
        student.validation_outputs, ensemble.validation_outputs, validation, _SHIPPABLE
    )
    return Taught([ensemble, *others], blend, student, lessons.n_made_up, not is_worse)


def _student(
    schema: Schema,
    examples: Examples,
    blend: Blend,
    maker: LessonMaker,
    plan: Plan,
    deadline: Deadline,
    on_stage: OnStage,
) -> Fit:
    """The courses are taken in turn, until a student is close enough to its teachers."""
    fits: list[Fit] = []
    validation, seconds = examples.validation().to(torch.device("cpu")), 0.0
    for course in COURSES[plan.preset]:
        if not plan.estimators:  # which may know more than the rows show
            course = course.for_table(len(examples))
        if deadline.seconds_left < _LONGER * seconds and fits:
            break
        started = time.monotonic()
        lessons = maker.for_course(
            course, deadline.share(_LESSONS_SHARE), on_stage("Making up rows")
        )
        recipe = student_recipe(plan.recipe, course, len(examples.fold_range), plan.changes)
        on_step = on_stage("Teaching a larger student" if fits else "Teaching the student")
        lessons = lessons.to(examples.labels.device)
        fits.append(fit(recipe, schema, examples, deadline, on_step, lessons))
        seconds = time.monotonic() - started
        if _is_close(fits[-1].validation_outputs, blend.validation_outputs, validation):
            break
    return min(fits, key=lambda each: validation_loss(validation, each.validation_outputs))


def _trees(
    dataset: Dataset, real: MadeUpRows, plan: Plan, deadline: Deadline, on_stage: OnStage
) -> list[trees.Trees]:
    usual = trees.usual_trees(dataset.schema, real, plan.seed)
    fitted: list[trees.Trees] = []
    for i, each in enumerate(usual):
        share = deadline.share(1 / (len(usual) - i))
        if share.seconds_left > 0 and each.fit(share, on_stage(f"Fitting {each.name}")):
            fitted.append(each)
    if plan.preset != "best":
        return fitted
    searched: list[trees.Trees] = []
    validation, on_step = real.examples.validation(), on_stage("Trying other trees")
    for each in trees.random_trees(dataset.schema, real, plan.seed):
        if deadline.seconds_left <= 0:
            break
        if each.fit(deadline, on_step):
            searched.append(each)
        searched.sort(key=lambda found: validation_loss(validation, found.validation_outputs))
        del searched[_N_SEARCHED_KEPT:]
    return fitted + searched


def _is_close(student: Tensor, teachers: Tensor, validation: Examples) -> bool:
    """In its answers, or at least in its loss."""
    divergence = validation.loss.divergence(student[None], teachers[None])[0] @ validation.weights
    if divergence / validation.weights.sum() <= _CLOSE.share * validation_loss(
        validation, teachers
    ):
        return True
    return not _is_worse(student, teachers, validation, _CLOSE)


def _is_worse(first: Tensor, second: Tensor, validation: Examples, slack: _Slack) -> bool:
    ours, theirs = validation.losses(torch.stack([first, second])).double()
    excess, error = (ours - theirs).mean(), (ours - theirs).std() / len(ours) ** 0.5
    matters = slack.share * theirs.mean() + validation.loss.negligible
    return not excess <= max(matters, slack.n_standard_errors * error)
