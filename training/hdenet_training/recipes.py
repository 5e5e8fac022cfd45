"""The settings of a network and its fitting, and the presets."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from hdenet.errors import HdenetError

Preset = Literal["default", "paper", "best"]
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

    @property
    def n_kinds(self) -> int:
        return min(len(self.restraints), self.n_members)

    def by_member(self, setting: str) -> list[float]:
        """Each member's value of a setting that `Restraint` varies."""
        kinds = [self.restraints[m % self.n_kinds] for m in range(self.n_members)]
        return [getattr(self, setting) * getattr(kind, setting) for kind in kinds]


PAPER = Recipe()
DEFAULT = Recipe(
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
    "routings": (*DEFAULT.routings, "periodic"),
    "n_bins": 48,
    "dropout": 0.0,
    "interval_pull": 1.0,
}


def default_for(n_rows: int, *, is_regression: bool) -> Recipe:
    """Fewer rows get more restraint, and more members, which they can afford and need."""
    scarcity = min(2.0, (_REFERENCE_ROWS / n_rows) ** 0.5)
    recipe = replace(
        DEFAULT,
        n_members=DEFAULT.n_members * (2 if n_rows <= _FEW_ROWS else 1),
        node_lasso=DEFAULT.node_lasso * scarcity**0.5,
        column_lasso=DEFAULT.column_lasso * scarcity,
        column_dropout=DEFAULT.column_dropout * scarcity,
    )
    return replace(recipe, **_FOR_REGRESSION) if is_regression else recipe


def recipe_for(preset: Preset, n_rows: int, *, is_regression: bool, **changes: Any) -> Recipe:
    """The preset's recipe, with the changes that are not None. `best` starts from the default."""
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
    recipe = PAPER if preset == "paper" else default_for(n_rows, is_regression=is_regression)
    return replace(recipe, **changes)
