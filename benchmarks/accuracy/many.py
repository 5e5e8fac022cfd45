"""Made-up tables of very many levels and very many columns, beside default CatBoost.

Each fit has one core. A table that is in the results file is skipped.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.accuracy.resuming import resumed
from benchmarks.markdown import table


def shops(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    shop = rng.integers(40_000, size=300_000)
    x = pd.DataFrame(rng.normal(size=(len(shop), 2)), columns=["a", "b"])
    y = rng.normal(size=40_000)[shop] + x["a"] / 2 + rng.normal(0, 0.7, len(x))
    return x.assign(shop=[f"s{i}" for i in shop]), y


def sensors(rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    x = pd.DataFrame(rng.normal(size=(4000, 2000))).add_prefix("c")
    score = x["c3"] - x["c700"] + x["c41"] * x["c1500"] + 1.5 * (x["c900"] > 0.5)
    return x, score + rng.normal(0, 0.7, len(x)) > 0.4


TABLES = {
    "300,000 rows, 40,000 levels: RMSE": shops,
    "4,000 rows, 5 useful columns of 2,000: log loss": sensors,
}


def measure(name: str) -> dict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    from hdenet_training import HDENetClassifier, HDENetRegressor

    warnings.simplefilter("ignore")
    x, y = TABLES[name](np.random.default_rng(0))
    is_class, cut = y.dtype == bool, len(x) * 4 // 5
    peer = (CatBoostClassifier if is_class else CatBoostRegressor)(
        cat_features=list(x.select_dtypes("str")),
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    result: dict = {"table": name}
    for key, model in (
        ("hdenet", (HDENetClassifier if is_class else HDENetRegressor)()),
        ("CatBoost", peer),
    ):
        started = time.perf_counter()
        model.fit(x[:cut], y[:cut])
        seconds = time.perf_counter() - started
        if is_class:
            loss = log_loss(y[cut:], model.predict_proba(x[cut:]))
        else:
            loss = root_mean_squared_error(y[cut:], model.predict(x[cut:]))
        result[key] = {"loss": round(loss, 4), "seconds": round(seconds)}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True, help="JSON Lines file to append to")
    rows = []
    for found in resumed(parser.parse_args().results, {name: (measure, name) for name in TABLES}):
        ours, theirs = found["hdenet"], found["CatBoost"]
        shown = (f"{each['loss']:.3f} in {each['seconds']} s" for each in (ours, theirs))
        rows.append([found["table"], *shown, f"{ours['loss'] / theirs['loss']:.2f}"])
    print(table(["", "hdenet", "CatBoost", "Ratio"], rows))


if __name__ == "__main__":
    main()
