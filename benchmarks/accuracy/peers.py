"""Other libraries at their defaults, each stopped early on the validation rows.

A contender fits on a table's `train` and `val` rows and returns its prediction function.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.accuracy.tables import Table, with_calendar

Predict = Callable[[pd.DataFrame], np.ndarray]

MAX_TREES = 1000  # CatBoost's default, given to all three
PATIENCE = 100


def catboost(table: Table, seed: int, n_threads: int) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    def prepare(x: pd.DataFrame) -> pd.DataFrame:
        return _dated(table, x).fillna(dict.fromkeys(table.categorical, "(missing)"))

    (x, y), (x_val, y_val) = table.rows("train"), table.rows("val")
    model = (CatBoostRegressor if table.is_regression else CatBoostClassifier)(
        cat_features=[name for name in table.categorical if name not in table.text],
        text_features=table.text or None,
        early_stopping_rounds=PATIENCE,
        random_seed=seed,
        thread_count=n_threads,
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(prepare(x), y, eval_set=(prepare(x_val), y_val))
    return _predictor(model, table, prepare)


def xgboost(table: Table, seed: int, n_threads: int) -> Predict:
    from xgboost import XGBClassifier, XGBRegressor

    prepare = _with_category_dtypes(table)
    (x, y), (x_val, y_val) = table.rows("train"), table.rows("val")
    model = (XGBRegressor if table.is_regression else XGBClassifier)(
        n_estimators=MAX_TREES,
        early_stopping_rounds=PATIENCE,
        enable_categorical=True,
        random_state=seed,
        n_jobs=n_threads,
    )
    model.fit(prepare(x), y, eval_set=[(prepare(x_val), y_val)], verbose=False)
    return _predictor(model, table, prepare)


def lightgbm(table: Table, seed: int, n_threads: int) -> Predict:
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    prepare = _with_category_dtypes(table)
    (x, y), (x_val, y_val) = table.rows("train"), table.rows("val")
    model = (LGBMRegressor if table.is_regression else LGBMClassifier)(
        n_estimators=MAX_TREES, random_state=seed, n_jobs=n_threads, verbose=-1
    )
    stop = early_stopping(PATIENCE, verbose=False)
    model.fit(prepare(x), y, eval_set=[(prepare(x_val), y_val)], callbacks=[stop])
    return _predictor(model, table, prepare)


def realmlp(table: Table, seed: int, n_threads: int) -> Predict:
    """It takes no missing numbers, so those become the median. A text is a category to it."""
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    coded = _with_category_dtypes(table)
    (x, y), (x_val, y_val) = table.rows("train"), table.rows("val")
    medians = coded(x).select_dtypes(exclude="category").astype(float).median().fillna(0)

    def prepare(x: pd.DataFrame) -> pd.DataFrame:
        return coded(x).astype(dict.fromkeys(medians.index, float)).fillna(medians)

    settings = {"device": "cpu", "random_state": seed, "n_threads": n_threads}
    if table.is_regression:
        model = RealMLP_TD_Regressor(**settings)
    else:  # its authors' advice where the probabilities count, as they do in the log loss
        model = RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **settings)
    model.fit(prepare(x), y, prepare(x_val), y_val)
    return _predictor(model, table, prepare)


def _dated(table: Table, x: pd.DataFrame) -> pd.DataFrame:
    return x if table.is_declared else with_calendar(x)


def _with_category_dtypes(table: Table) -> Callable[[pd.DataFrame], pd.DataFrame]:
    seen = table.rows("train")[0]
    levels = {name: pd.Index(seen[name].dropna().unique()) for name in table.categorical}

    def prepare(x: pd.DataFrame) -> pd.DataFrame:
        coded = {
            name: pd.Categorical.from_codes(known.get_indexer(x[name]), range(len(known)))
            for name, known in levels.items()
        }
        # Both libraries refuse some characters in column names.
        x = _dated(table, x)
        return x.assign(**coded).set_axis([f"x{i}" for i in range(x.shape[1])], axis=1)

    return prepare


def _predictor(model, table: Table, prepare: Callable[[pd.DataFrame], pd.DataFrame]) -> Predict:
    predict = model.predict if table.is_regression else model.predict_proba
    return lambda x: predict(prepare(x))
