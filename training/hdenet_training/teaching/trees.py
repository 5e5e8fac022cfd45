"""Boosted trees as teachers. LightGBM's follow sharp rules; CatBoost's are steadier under noise."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import count
from typing import Any, ClassVar

import catboost
import lightgbm
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hdenet.model.schema import Schema
from hdenet_training.network.deadline import Deadline
from hdenet_training.network.examples import Examples
from hdenet_training.progress import OnStep
from hdenet_training.teaching.made_up_rows import MadeUpRows
from hdenet_training.teaching.teachers import FoldModels, logits

Settings = dict[str, Any]
Matrix = NDArray[np.float32]

_PATIENCE = 25
_MOST_TREES = 2400  # in a booster, which grows one for each class in a round
_MOST_LEVELS = 255  # with more, a category is read by its rank in frequency
_MANY_ROWS = 100_000


class Trees(FoldModels):
    n_rounds: ClassVar[int]

    def __init__(self, schema: Schema, real: MadeUpRows, seed: int, **settings: Any) -> None:
        self._real, self._seed, self._settings = real, seed, settings
        self._exposure, self._n_classes = schema.exposure_position, len(schema.target.classes)
        sizes = [column.n_nodes for column in schema.fed_columns if column.n_nodes]
        first = real.examples.numbers.shape[1]
        self._categorical = [first + j for j, size in enumerate(sizes) if size <= _MOST_LEVELS]
        self._models: list[Any] = []

    def fit(self, deadline: Deadline, on_step: OnStep) -> bool:
        """Whether it could. The libraries refuse some tables, such as one of constant columns."""
        try:
            self._fit_folds(deadline, on_step)
        except (catboost.CatBoostError, lightgbm.basic.LightGBMError):
            return False
        return bool(self.validation_outputs.isfinite().all())

    def _fit_folds(self, deadline: Deadline, on_step: OnStep) -> None:
        """The folds answer with as many rounds, so that none is fitted to its own rows' luck."""
        examples, best = self._real.examples, []
        n_folds = len(examples.fold_range)
        most = self._settings.pop("n_rounds", self.n_rounds)
        most = min(most, _MOST_TREES // max(1, self._n_classes))
        labels, weights = (each.numpy() for each in examples.plain_labels())
        for fold in examples.fold_range:
            x, is_held = self._features(examples, fold), (examples.folds == fold).numpy()
            trained, held = ((x[rows], labels[rows], weights[rows]) for rows in (~is_held, is_held))
            del x
            rounds = _Rounds(most, deadline.share(1 / (n_folds - fold)), on_step, fold, n_folds)
            model, n_best = self._fit_one(trained, held, rounds)
            self._models.append((model, rounds.n_done))
            best.append(n_best)
        self._n_best = math.ceil(np.mean(best))
        self.validate(self._real)

    def outputs(self, rows: MadeUpRows, fold: int) -> Tensor:
        model, n_grown = self._models[fold]
        raw = self._raw(model, self._features(rows.examples, fold), min(self._n_best, n_grown))
        return logits(raw, self._n_classes)

    @abstractmethod
    def _fit_one(
        self, trained: tuple[Matrix, ...], held: tuple[Matrix, ...], rounds: "_Rounds"
    ) -> tuple[Any, int]:
        """From features, labels and weights: the model, and its best number of rounds."""

    @abstractmethod
    def _raw(self, model: Any, x: Matrix, n_rounds: int) -> NDArray[Any]: ...

    def _features(self, examples: Examples, fold: int) -> Matrix:
        x = examples.matrix(fold)
        if self._exposure is not None:
            x[:, self._exposure] = 0
        return x


class _Rounds:
    """Counts a booster's rounds, and says when its time is up."""

    def __init__(
        self, most: int, deadline: Deadline, on_step: OnStep, fold: int, n_folds: int
    ) -> None:
        self.most, self.n_done, self._deadline = most, 0, deadline
        self._on_step, self._n_before, self._n_in_all = on_step, fold * most, n_folds * most

    def after_iteration(self, _: object = None) -> bool:
        """Whether to go on. CatBoost calls it by this name."""
        self.n_done += 1
        self._on_step(self._n_before + self.n_done, self._n_in_all, None)
        return self._deadline.seconds_left > 0


class LightGBM(Trees):
    name, n_rounds = "LightGBM", 600

    def _fit_one(
        self, trained: tuple[Matrix, ...], held: tuple[Matrix, ...], rounds: _Rounds
    ) -> tuple[Any, int]:
        is_long = len(trained[0]) > _MANY_ROWS
        settings = {
            **lightgbm_settings(self._real.examples, self._seed),
            "learning_rate": 0.12 if is_long else 0.08,
            "num_leaves": 127 if is_long else 31,
            "feature_fraction": 0.5,
            "bagging_fraction": 0.8,
            **self._settings,
        }
        first, second = (
            lightgbm.Dataset(x, y, weight=w, categorical_feature=self._categorical, params=settings)
            for x, y, w in (trained, held)
        )
        booster = lightgbm.Booster(settings, first).add_valid(second.set_reference(first), "held")
        losses: list[float] = []
        while len(losses) < rounds.most:
            booster.update()
            losses.append(booster.eval_valid()[0][2])
            if not rounds.after_iteration() or len(losses) - np.argmin(losses) > _PATIENCE:
                break
        return booster.free_dataset(), int(np.argmin(losses)) + 1

    def _raw(self, model: Any, x: Matrix, n_rounds: int) -> NDArray[Any]:
        n_threads = torch.get_num_threads()
        return np.asarray(model.predict(x, 0, n_rounds, raw_score=True, num_threads=n_threads))


class CatBoost(Trees):
    name, n_rounds = "CatBoost", 300

    def _fit_one(
        self, trained: tuple[Matrix, ...], held: tuple[Matrix, ...], rounds: _Rounds
    ) -> tuple[Any, int]:
        settings = {
            "loss_function": self._real.examples.loss.objectives.catboost,
            "iterations": rounds.most,
            "learning_rate": 0.1,
            "border_count": 128,
            "rsm": min(1, 20 / trained[0].shape[1]),
            "one_hot_max_size": 32,
            "max_ctr_complexity": 1,
            "use_best_model": False,
            "early_stopping_rounds": _PATIENCE,
            "random_seed": self._seed % 2**31,
            "thread_count": torch.get_num_threads(),
            "allow_writing_files": False,
            "logging_level": "Silent",
            **self._settings,
        }
        if self._n_classes > 2:
            settings["classes_count"] = self._n_classes
        first, second = (self._pool(*each) for each in (trained, held))
        model = catboost.CatBoost(settings).fit(first, eval_set=second, callbacks=[rounds])
        rounds.n_done = model.tree_count_
        return model, model.get_best_iteration() + 1

    def _raw(self, model: Any, x: Matrix, n_rounds: int) -> NDArray[Any]:
        n_threads = torch.get_num_threads()
        raw = model.predict(self._pool(x), "RawFormulaVal", 0, n_rounds, thread_count=n_threads)
        return np.asarray(raw)

    def _pool(self, x: Matrix, labels: Matrix | None = None, weights: Matrix | None = None) -> Any:
        frame = pd.DataFrame(np.asfortranarray(x), copy=False)
        for j in self._categorical:
            frame[j] = pd.Categorical(x[:, j].astype(np.int32))
        n_threads = torch.get_num_threads()
        return catboost.Pool(
            frame, labels, self._categorical, weight=weights, thread_count=n_threads
        )


def lightgbm_settings(examples: Examples, seed: int) -> Settings:
    """Those that every use shares."""
    n_classes = len(examples.loss.target.classes)
    return {
        "objective": examples.loss.objectives.lightgbm,
        "num_class": n_classes if n_classes > 2 else 1,
        "max_delta_step": 3.0 if n_classes else 0.0,  # or a rare class's leaves overshoot wildly
        "lambda_l2": 1.0,
        "min_data_in_leaf": 10,
        "min_data_per_group": 20,
        "max_cat_to_onehot": 8,
        "bagging_freq": 1,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": torch.get_num_threads(),
        "verbose": -1,
    }


def usual_trees(schema: Schema, real: MadeUpRows, seed: int) -> list[Trees]:
    """On many rows CatBoost's steadiness adds little, and takes long."""
    kinds = [LightGBM] if len(real.bases) > 2 * _MANY_ROWS else [LightGBM, CatBoost]
    return [kind(schema, real, seed) for kind in kinds]


def random_trees(schema: Schema, real: MadeUpRows, seed: int) -> Iterator[Trees]:
    """Slower learners of other shapes, without end."""
    generator = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return float(np.exp(generator.uniform(np.log(low), np.log(high))))

    for own_seed in count(seed + 1):
        yield CatBoost(
            schema,
            real,
            own_seed,
            n_rounds=1500,
            learning_rate=between(0.04, 0.09),
            depth=round(between(4, 8.4)),
            border_count=254,
            l2_leaf_reg=between(1, 10),
        )
        for is_randomised in (False, True):
            yield LightGBM(
                schema,
                real,
                own_seed,
                n_rounds=1200,
                learning_rate=between(0.03, 0.07),
                num_leaves=round(between(6, 160)),
                min_data_in_leaf=round(between(2, 30)),
                feature_fraction=1.0,
                feature_fraction_bynode=between(0.2, 0.8),
                bagging_fraction=between(0.6, 1),
                extra_trees=is_randomised,
                max_bin=1023,
            )
