"""The `best` preset: trying recipes on the validation rows, and blending the best of them."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from hdenet.errors import HdenetError
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Examples
from hdenet_training.network.fitting import Fit, validation_loss
from hdenet_training.recipes import Recipe

MAX_NETWORKS = 5
_N_KEPT, _N_BLEND_ROUNDS = 12, 10
_ROUTINGS = [
    "linear",
    "linear quantile",
    "linear quantile tree",
    "linear tree periodic",
    "linear periodic",
    "plr",
]
_SPACE: dict[str, BaseDistribution] = {
    "routings": CategoricalDistribution(_ROUTINGS),
    "n_bins": IntDistribution(4, 64, log=True),
    "sigma": FloatDistribution(0.05, 5, log=True),
    "d_embedding": CategoricalDistribution([4, 8]),
    "n_layers": IntDistribution(1, 4),
    "d_hidden": CategoricalDistribution([64, 128, 192]),
    "dropout": FloatDistribution(0, 0.4),
    "column_dropout": FloatDistribution(0, 0.2),
    "learning_rate": FloatDistribution(3e-3, 3e-2, log=True),
    "weight_decay": FloatDistribution(0.01, 0.4, log=True),
    "node_prior": FloatDistribution(0.3, 100, log=True),
    "node_lasso": FloatDistribution(0, 0.25),
    "max_epochs": CategoricalDistribution([30, 60]),
}


def search(
    start: Recipe,
    fixed: Collection[str],
    fit: Callable[[Recipe], Fit],
    validation: Examples,
    deadline: Deadline,
    seed: int,
) -> list[tuple[Fit, float]]:
    """Fits and their shares of the blend. `start` is tried first; `fixed` fields never change."""
    space = {name: values for name, values in _SPACE.items() if name not in fixed}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6))

    def loss(found: Fit) -> float:
        return validation_loss(validation, found.validation_outputs)

    started = time.monotonic()
    fits = [fit(start)]
    least_seconds = (time.monotonic() - started) / 2
    while least_seconds < deadline.seconds_left:
        trial = study.ask(space)
        changes: dict[str, Any] = dict(trial.params)
        if "routings" in changes:
            changes["routings"] = tuple(changes["routings"].split())
        with suppress(HdenetError):  # a recipe that diverges is simply not kept
            found = fit(replace(start, **changes))
            study.tell(trial, loss(found))
            fits = sorted([*fits, found], key=loss)[:_N_KEPT]
    return _blend(fits, validation)


def _blend(fits: list[Fit], validation: Examples) -> list[tuple[Fit, float]]:
    """Greedy selection with replacement, from the best three, so that one lucky fit cannot win."""
    chosen = list(range(min(3, len(fits))))

    def loss_with(i: int) -> float:
        total = sum((fits[j].validation_outputs for j in chosen), fits[i].validation_outputs)
        return validation_loss(validation, total / (len(chosen) + 1))

    for _ in range(_N_BLEND_ROUNDS - len(chosen)):
        is_full = len(set(chosen)) >= MAX_NETWORKS
        chosen.append(min(sorted(set(chosen)) if is_full else range(len(fits)), key=loss_with))
    return [(fits[i], count / len(chosen)) for i, count in Counter(chosen).items()]
