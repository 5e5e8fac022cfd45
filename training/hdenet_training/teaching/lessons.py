"""Having the teachers answer real and made-up rows."""

import torch

from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Lessons
from hdenet_training.progress import OnStep
from hdenet_training.recipes import Course
from hdenet_training.teaching.blend import Blend
from hdenet_training.teaching.made_up_rows import MadeUpRows, RowMaker

_SLAB_CELLS, _SLAB_ROWS, _FIRST_SLAB_ROWS = 4_000_000, 16_384, 2048
_MOST_CELLS = 40_000_000


class LessonMaker:
    """What has been answered is kept for a later course."""

    def __init__(self, maker: RowMaker, blend: Blend) -> None:
        self._maker, self._blend = maker, blend
        self._real: list[Lessons] = []
        self._made_up: list[Lessons] = []

    @property
    def n_made_up(self) -> int:
        return sum(map(len, self._made_up))

    def for_course(self, course: Course, deadline: Deadline, on_step: OnStep) -> Lessons:
        """As many as it asks for, if time and memory allow."""
        maker, size = self._maker, _FIRST_SLAB_ROWS
        most = _MOST_CELLS // maker.n_fed_cells
        n_made_up = min(course.n_made_up_rows, most)
        n_real = min(maker.n_real, course.n_steps * course.n_batch_rows // 2, most)
        while True:
            if (start := sum(map(len, self._real))) < n_real:
                self._real.append(self._answered(maker.real(start, min(n_real, start + size))))
            if (n_lacking := n_made_up - self.n_made_up) > 0:
                self._made_up.append(self._answered(maker.mixed(min(size, n_lacking))))
            n_done = sum(map(len, self._real)) + self.n_made_up
            on_step(n_done, n_real + n_made_up, None)
            if n_done >= n_real + n_made_up or deadline.seconds_left < 0:
                break
            size = min(2 * size, _SLAB_ROWS, _SLAB_CELLS // maker.n_cells + 1)
        real = Lessons.joined(self._real)
        real.label_shares[:] = course.label_share
        n_repeats = max(1, round(course.real_share * self.n_made_up / len(real)))
        return Lessons.joined([real] * n_repeats + self._made_up)

    def _answered(self, rows: MadeUpRows) -> Lessons:
        answers = self._blend.answer(rows).permute(2, 0, 1)
        return Lessons(
            **vars(rows.examples), answers=answers, label_shares=torch.zeros(len(answers))
        )
