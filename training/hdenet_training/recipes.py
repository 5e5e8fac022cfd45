"""The settings of a network and its fitting, and the presets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from hdenet.errors import HdenetError

Preset = Literal["default", "fast", "best", "paper"]
RoutingKind = Literal["linear", "quantile", "tree", "periodic", "plr"]
SEARCH_SECONDS = 300.0
_REFERENCE_ROWS, _FEW_ROWS = 4000, 8000


class Restraint(NamedTuple):
    """How strongly one kind of member is regularised, as multiples of the recipe's settings."""

    node_lasso: float = 1.0
    node_prior: float = 1.0
    column_lasso: float = 1.0
    column_dropout: float = 1.0
    dropout: float = 1.0


@dataclass(frozen=True)
class Recipe:
    """The field defaults are the paper's model."""

    routings: tuple[RoutingKind, ...] = ("linear",)
    n_linear_nodes: int | None = None
    """None gives each column its own, by Algorithm 1."""
    router: bool = True
    hyperbolic: bool = True
    squash: bool = False
    """Whether linear and periodic routing see numbers squashed into (-3, 3), or z-scores."""
    n_bins: int = 16
    n_frequencies: int = 8
    sigma: float = 0.3

    d_embedding: int = 12
    n_members: int = 1
    n_layers: int = 2
    d_hidden: int = 384
    dropout: float = 0.1
    column_dropout: float = 0.0

    optimizer: Literal["adamw", "soap"] = "adamw"
    learning_rate: float = 3e-4
    node_rate: float = 1.0
    """Riemannian Adam's rate, as a multiple of `learning_rate`."""
    scale_rate: float = 0.0
    """The rate of a trained scale for each column, likewise."""
    weight_decay: float = 1e-5
    node_prior: float = 0.0
    """A Gaussian prior's precision on the nodes. It weighs less as the rows grow in number."""
    node_lasso: float = 0.0
    """Pulls a number's nodes to the origin, where they stay unless the rows need them."""
    column_lasso: float = 0.0
    """Does the same for whole columns, through their scales."""
    interval_pull: float = 0.0
    """How much the quantiles' loss shapes the hidden layers, beside the value's."""
    restraints: tuple[Restraint, ...] = (Restraint(),)
    """Members take these in turn, and the validation rows decide each kind's weight."""
    anneal: bool = False
    averaged_epochs: float = 0.0
    max_epochs: int = 200
    patience: int = 20
    tolerance: float = 0.0
    """A later epoch is kept if its validation loss is within this share of the lowest."""
    batch_rows: tuple[int, int] = (32, 256)
    """The smallest and largest batch; a table gets about forty batches an epoch."""
    n_epoch_steps: int | None = None
    """None makes an epoch one pass over the rows."""

    @property
    def n_kinds(self) -> int:
        return min(len(self.restraints), self.n_members)

    def by_member(self, setting: str) -> list[float]:
        """Each member's value of a setting that `Restraint` varies."""
        kinds = [self.restraints[m % self.n_kinds] for m in range(self.n_members)]
        return [getattr(self, setting) * getattr(kind, setting) for kind in kinds]


PAPER = Recipe()
ENSEMBLE = Recipe(
    routings=("linear", "quantile", "tree"),
    n_linear_nodes=2,
    squash=True,
    sigma=2.5,
    d_embedding=4,
    n_members=8,
    n_layers=3,
    d_hidden=64,
    dropout=0.15,
    column_dropout=0.06,
    optimizer="soap",
    learning_rate=8e-3,
    scale_rate=6.0,
    weight_decay=0.1,
    node_prior=8.0,
    node_lasso=0.08,
    column_lasso=0.03,
    restraints=(
        Restraint(0.2, 0.2, 0.0, 0.3, 0.3),  # flexible
        Restraint(2.0, 0.3, 4.0, 0.0, 0.5),  # a few columns and sharp rules, as trees have
        Restraint(0.5, 2.0, 0.0, 2.5, 1.0),  # evidence spread over many columns
        Restraint(5.0, 6.0, 1.0, 1.0, 1.5),  # smooth
    ),
    anneal=True,
    averaged_epochs=1.0,
    max_epochs=30,
    patience=5,
    tolerance=0.004,
    batch_rows=(128, 512),
)
# A value shows fine detail that a class does not. Dropout would bias it, by shifting the spread
# of the activations.
_FOR_REGRESSION: dict[str, Any] = {
    "routings": (*ENSEMBLE.routings, "periodic"),
    "n_bins": 48,
    "dropout": 0.0,
    "interval_pull": 1.0,
}


def ensemble_for(n_rows: int, *, is_regression: bool) -> Recipe:
    """Fewer rows get more restraint, and more members, which they can afford and need."""
    scarcity = min(2.0, (_REFERENCE_ROWS / n_rows) ** 0.5)
    recipe = replace(
        ENSEMBLE,
        n_members=ENSEMBLE.n_members * (2 if n_rows <= _FEW_ROWS else 1),
        node_lasso=ENSEMBLE.node_lasso * scarcity**0.5,
        column_lasso=ENSEMBLE.column_lasso * scarcity,
        column_dropout=ENSEMBLE.column_dropout * scarcity,
    )
    return replace(recipe, **_FOR_REGRESSION) if is_regression else recipe


def recipe_for(preset: Preset, n_rows: int, *, is_regression: bool, **changes: Any) -> Recipe:
    """The recipe of the preset's first network, with the changes that are not None."""
    if preset not in get_args(Preset):
        raise HdenetError(
            f"the preset must be one of {', '.join(get_args(Preset))}, not {preset!r}"
        )
    changes = {name: value for name, value in changes.items() if value is not None}
    if "routings" in changes:
        kinds = (
            [changes["routings"]] if isinstance(changes["routings"], str) else changes["routings"]
        )
        changes["routings"] = tuple(dict.fromkeys(kinds))
        if not kinds or not set(kinds) <= set(get_args(RoutingKind)):
            raise HdenetError(
                f"routings must be among {', '.join(get_args(RoutingKind))}: {kinds!r}"
            )
    recipe = PAPER if preset == "paper" else ensemble_for(n_rows, is_regression=is_regression)
    return replace(recipe, **changes)


class Course(NamedTuple):
    """A student's size, and how much it is taught."""

    d_embedding: int
    n_layers: int
    d_hidden: int
    """If it has one member. Several share the cost of that."""
    n_made_up_rows: int
    real_share: float
    """Real rows for each made-up one. They are repeated if they are fewer."""
    label_share: float
    """How much a real row's label counts, beside the teachers' answer."""
    n_steps: int
    n_batch_rows: int
    weight_decay: float
    most_bins: int = 24
    n_frequencies: int = 4
    n_full_rows: int = 1
    """A table with fewer rows has less to teach, and gets a shorter course."""

    def for_table(self, n_rows: int) -> "Course":
        share = min(1.0, max(0.25, (n_rows / self.n_full_rows) ** 0.5))
        sizes = round(share * self.n_made_up_rows), math.ceil(share * self.n_steps)
        return self._replace(n_made_up_rows=sizes[0], n_steps=sizes[1])


_SMALL = Course(
    4, 2, 96, 24_000, 0.4, 0.12, n_steps=720, n_batch_rows=256, weight_decay=0.03, n_full_rows=1500
)
_LARGE = Course(
    8,
    3,
    96,
    60_000,
    1.0,
    0.35,
    n_steps=1600,
    n_batch_rows=512,
    weight_decay=0.06,
    most_bins=40,
    n_full_rows=1500,
)
_LONG = Course(
    8,
    3,
    176,
    400_000,
    0.6,
    0.25,
    16_000,
    512,
    0.05,
    most_bins=64,
    n_frequencies=8,
    n_full_rows=20_000,
)
COURSES: dict[Preset, tuple[Course, ...]] = {"default": (_SMALL, _LARGE), "best": (_LONG,)}
"""For the presets that teach a student. A later course is taken if the one before falls short."""

_N_STUDENT_EPOCHS = 8
_SHARED_WITH_STUDENT = "d_embedding", "n_layers", "d_hidden", "n_bins"


def student_recipe(
    ensemble: Recipe, course: Course, n_folds: int, changes: Mapping[str, Any]
) -> Recipe:
    """It routes as the ensemble does. Its labels have no noise, so it needs little restraint."""
    recipe = replace(
        ensemble,
        n_bins=min(ensemble.n_bins, course.most_bins),
        n_frequencies=course.n_frequencies,
        n_members=n_folds,
        d_embedding=course.d_embedding,
        n_layers=course.n_layers,
        d_hidden=16 * round(course.d_hidden / n_folds**0.5 / 16),
        dropout=0.0,
        column_dropout=0.0,
        learning_rate=0.015,
        weight_decay=course.weight_decay,
        node_prior=0.1,
        node_lasso=0.01,
        column_lasso=0.0,
        restraints=(Restraint(),),
        averaged_epochs=0.1,
        max_epochs=min(_N_STUDENT_EPOCHS, changes.get("max_epochs") or _N_STUDENT_EPOCHS),
        patience=_N_STUDENT_EPOCHS,
        tolerance=0.02,
        batch_rows=(course.n_batch_rows, course.n_batch_rows),
        n_epoch_steps=math.ceil(course.n_steps / _N_STUDENT_EPOCHS),
    )
    sizes = {name: changes[name] for name in _SHARED_WITH_STUDENT if changes.get(name) is not None}
    return replace(recipe, **sizes)
