"""How training tells of its progress."""

from collections.abc import Callable

from tqdm import tqdm

OnStep = Callable[[int, int, float | None], None]
"""Told the steps done, the most there can be, and any validation loss."""

OnStage = Callable[[str], OnStep]
"""Told what begins."""


def quietly(stage: str) -> OnStep:
    return lambda *_: None


class ProgressBars:
    """A bar on stderr for each stage."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def begin(self, stage: str) -> OnStep:
        self.close()
        form = "{desc}: {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"
        self._bar = bar = tqdm(desc=stage, total=1, mininterval=0.5, miniters=0, bar_format=form)

        def show(n_done: int, n_steps: int, loss: float | None) -> None:
            if loss is not None:
                bar.set_postfix_str(f"validation loss {loss:.4f}", refresh=False)
            bar.n = min(1, n_done / n_steps)
            bar.update(0)

        return show

    def close(self) -> None:
        if self._bar is not None:
            self._bar.n = 1  # stopping early is finishing
            self._bar.close()
