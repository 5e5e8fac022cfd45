"""Fitting the student: its lessons, and a larger one if a small one falls short."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from hdenet.model.schema import Schema
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Examples
from hdenet_training.network.fitting import Fit, fit, validation_loss
from hdenet_training.progress import OnStage, OnStep
from hdenet_training.recipes import Course, Recipe, student_recipe
from hdenet_training.teaching.blend import Blend
from hdenet_training.teaching.made_up_rows import MadeUpRows, RowMaker

_REAL_SHARE = 0.4  # real rows for each made-up one, repeated if they are fewer
_SLAB_CELLS, _SLAB_ROWS, _FIRST_SLAB_ROWS = 4_000_000, 16_384, 1024
_MOST_CELLS = 40_000_000
_ROWS_PER_REAL_ROW = 100
_ANSWERING_SHARE = 0.3  # of the time that is left


class Lessons:
    """Rows with the teachers' answers as their labels."""

    def __init__(self, maker: RowMaker, blend: Blend) -> None:
        self._maker, self._blend = maker, blend
        self._real: list[Examples] = []
        self._made_up: list[Examples] = []

    @property
    def n_made_up(self) -> int:
        return sum(map(len, self._made_up))

    def at_least(self, n_rows: int, deadline: Deadline, on_step: OnStep) -> Examples:
        """So many made-up rows, if time and memory allow, and up to four times as many real."""
        maker = self._maker
        n_rows = min(n_rows, _ROWS_PER_REAL_ROW * maker.n_real, _MOST_CELLS // maker.n_fed_cells)
        n_real, size = min(maker.n_real, 4 * n_rows), _FIRST_SLAB_ROWS
        while True:
            n_had = sum(map(len, self._real))
            if n_had < n_real:
                self._real.append(self._answered(maker.real(n_had, min(n_real, n_had + size))))
            if self.n_made_up < n_rows:
                self._made_up.append(
                    self._answered(maker.mixed(min(size, n_rows - self.n_made_up)))
                )
            n_done = sum(map(len, self._real)) + self.n_made_up
            on_step(n_done, n_real + n_rows, None)
            if n_done >= n_real + n_rows or deadline.seconds_left < 0:
                break
            size = min(2 * size, _SLAB_ROWS, _SLAB_CELLS // maker.n_cells + 1)
        n_repeats = max(1, round(_REAL_SHARE * self.n_made_up / sum(map(len, self._real))))
        return Examples.joined(self._real * n_repeats + self._made_up)

    def _answered(self, rows: MadeUpRows) -> Examples:
        return replace(rows.examples, labels=self._blend.answer(rows).permute(2, 0, 1))


def fit_student(
    courses: tuple[Course, ...],
    teacher: Recipe,
    changes: Mapping[str, Any],
    schema: Schema,
    examples: Examples,
    lessons: Lessons,
    deadline: Deadline,
    on_stage: OnStage,
) -> Fit:
    """The courses are taken in turn, until a student is close enough to its teachers."""
    fits: list[Fit] = []
    validation = examples.validation().to(torch.device("cpu"))
    seconds_per_row = 0.0
    for course in courses:
        if fits and deadline.seconds_left < seconds_per_row * course.n_steps * course.n_batch_rows:
            break
        on_step = on_stage("Making up rows")
        rows = lessons.at_least(course.n_made_up_rows, deadline.share(_ANSWERING_SHARE), on_step)
        n_steps = min(course.n_steps, math.ceil(course.n_passes * len(rows) / course.n_batch_rows))
        recipe = student_recipe(teacher, course, len(examples.fold_range), n_steps, changes)
        on_step = on_stage("Teaching a larger student" if fits else "Teaching the student")
        before, rows = deadline.seconds_left, rows.to(examples.labels.device)
        fits.append(fit(recipe, schema, examples, deadline, on_step, rows))
        if math.isfinite(before):
            seconds_per_row = (before - deadline.seconds_left) / (n_steps * course.n_batch_rows)
        loss = validation_loss(validation, fits[-1].validation_outputs)
        if fits[-1].train_losses[-1] < course.divergence * loss + examples.loss.negligible:
            break
    return min(fits, key=lambda each: validation_loss(validation, each.validation_outputs))
