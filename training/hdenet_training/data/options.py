"""What a user may say about a training table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hdenet.model.targets import Label, LossName, Task

MAX_CLASSES = 200
TRAIN, VAL, TEST = 0, 1, 2
SPLIT_PARTS = {"train": TRAIN, "training": TRAIN, "test": TEST}
SPLIT_PARTS |= dict.fromkeys(("val", "valid", "validation"), VAL)


@dataclass(frozen=True)
class TableOptions:
    target: str
    task: Task | None = None
    categorical: Sequence[str] = ()
    numerical: Sequence[str] = ()
    text: Sequence[str] = ()
    ignore: Sequence[str] = ()
    split: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    positive: object = None
    threshold: float | None = None
    max_classes: int = MAX_CLASSES
    timezone: str | None = None
    loss: LossName | Literal["auto"] = "auto"
    exposure: str | None = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    preset: str = "default"
    """The paper's keeps the paper's loss."""
    classes: Sequence[Label] = ()
    """If given, the target column holds indices into these, which are taken as they are."""

    @property
    def named_columns(self) -> list[str]:
        roles = [self.target, self.split, self.group, self.time, self.weight, self.exposure]
        named = [*roles, *self.categorical, *self.numerical, *self.text, *self.ignore]
        named += [*self.increasing, *self.decreasing]
        return list(dict.fromkeys(name for name in named if name is not None))
