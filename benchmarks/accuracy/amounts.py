"""Counts and amounts: the loss, the 90% interval and constraints, beside CatBoost.

Each fit has one core. A table that is in the results file is skipped.
"""

import argparse
import math
import statistics
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.accuracy.resuming import resumed
from benchmarks.accuracy.tables import read_index, with_calendar
from benchmarks.markdown import table

LEVEL = 0.9
# What is known to be true of each table: 1 for increasing, -1 for decreasing.
RULES = {
    "king_county_houses": {"sqft_living": 1, "grade": 1, "view": 1, "waterfront": 1},
    "mine_injuries": {"EMP_HRS_TOTAL": 1, "AVG_EMP_TOTAL": 1},
    "belgian_claim_count": {"expo": 1, "bm": 1},
    "aus_injury_severity": {"InjNb": 1},
    "bike_hourly": {"windspeed": -1, "weathersit": -1},
    "used_cars": {"year": 1, "km_driven": -1},
    "fuel_economy": {"displ": -1, "cyl": -1},
}


def interval_score(y: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """Gneiting and Raftery's: the width, and a penalty for each miss."""
    misses = (low - y).clip(0) + (y - high).clip(0)
    return float(np.mean(high - low + 2 / (1 - LEVEL) * misses))


def catboost(x: pd.DataFrame, y: np.ndarray, **settings):
    from catboost import CatBoostRegressor

    strings = list(x.select_dtypes("str"))
    model = CatBoostRegressor(
        cat_features=strings, thread_count=1, verbose=False, allow_writing_files=False, **settings
    )
    blanks = dict.fromkeys(strings, "")
    model.fit(x.fillna(blanks), y)
    return lambda x: model.predict(x.fillna(blanks))


def conformal_catboost(x: pd.DataFrame, y: np.ndarray, x_test: pd.DataFrame) -> np.ndarray:
    x, x_held, y, y_held = train_test_split(x, y, test_size=0.2, random_state=0)
    predict = catboost(x, y, loss_function="MultiQuantile:alpha=0.05,0.95")
    low, high = predict(x_held).T
    needed = np.sort(np.maximum(low - y_held, y_held - high))
    margin = needed[math.ceil((len(needed) + 1) * LEVEL) - 1]
    return np.sort(predict(x_test) + np.array([-margin, margin])).clip(0).T


def measure(folder: Path, name: str) -> dict:
    from hdenet_training import HDENetRegressor

    warnings.simplefilter("ignore")
    x = pd.read_csv(folder / f"{name}.csv")
    y = x.pop("target").to_numpy(float)
    x, x_test, peer, peer_test, y, truth = train_test_split(
        x, with_calendar(x), y, test_size=0.2, random_state=42
    )
    model = HDENetRegressor().fit(x, y)
    values, (low, high) = model.predict(x_test), model.predict_interval(x_test, LEVEL)
    is_inside = (low <= truth) & (truth <= high)
    squared = HDENetRegressor(loss="squared").fit(x, y).predict(x_test)
    found = {
        "rmse": root_mean_squared_error(truth, values),
        "squared rmse": root_mean_squared_error(truth, squared),
        "negative": (values < 0).sum(),
        "squared negative": (squared < 0).sum(),
        "total": values.sum() / truth.sum(),
        "cover": is_inside.mean(),
        "worst fifth": min(map(np.mean, np.array_split(is_inside[values.argsort()], 5))),
        "interval": interval_score(truth, low, high),
        "catboost interval": interval_score(truth, *conformal_catboost(peer, y, peer_test)),
    }
    if rules := RULES.get(name):
        rising, falling = ([c for c in rules if rules[c] == way] for way in (1, -1))
        ours = HDENetRegressor(increasing=rising, decreasing=falling).fit(x, y).predict(x_test)
        theirs = catboost(peer, y, monotone_constraints=rules)(peer_test)
        found["constrained"] = root_mean_squared_error(truth, ours)
        found["catboost constrained"] = root_mean_squared_error(truth, theirs)
    figures = {key: float(f"{value:.5g}") for key, value in found.items()}
    return {"table": name, "loss": model.predictor_.card.table.target.loss, **figures}


def report(results: list[dict]) -> str:
    def ratio(found: dict, ours: str, theirs: str) -> str:
        return f"{found[ours] / found[theirs]:.3f}" if ours in found else ""

    rows = [
        [
            *(found["table"], found["loss"], ratio(found, "rmse", "squared rmse")),
            f"{found['negative']:,.0f} / {found['squared negative']:,.0f}",
            *(f"{found['total']:.3f}", f"{found['cover']:.3f} / {found['worst fifth']:.3f}"),
            *(ratio(found, key, f"catboost {key}") for key in ("interval", "constrained")),
        ]
        for found in sorted(results, key=lambda found: found["table"])
    ]
    header = ["", "Loss", "RMSE against squared", "Negative: default / squared", "Total"]
    header += ["Cover: all / worst fifth", "Interval score", "Constrained RMSE"]
    median = statistics.median(found["interval"] / found["catboost interval"] for found in results)
    return f"{table(header, rows)}\nMedian interval score: {median:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with index.json and the tables")
    parser.add_argument("--results", type=Path, required=True, help="JSON Lines file to append to")
    options = parser.parse_args()
    names = [n for n, entry in read_index(options.data).items() if entry["task"] == "regression"]
    print(report(resumed(options.results, {n: (measure, options.data, n) for n in names})))


if __name__ == "__main__":
    main()
