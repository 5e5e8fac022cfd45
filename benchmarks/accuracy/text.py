"""Tables with text: hdenet's `fast` preset, beside skrub and CatBoost with text features.

All three fit the same rows on one core, and are tested on each file's last fifth. A table in the
results file is skipped.
"""

import argparse
import statistics
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.accuracy.resuming import resumed
from benchmarks.accuracy.tables import read_index
from benchmarks.markdown import table

Fitted = tuple[Callable[[pd.DataFrame], pd.DataFrame], Callable[[pd.DataFrame], np.ndarray]]
"""What makes rows fit to pass, which is not timed, and what predicts."""

PEERS = "CatBoost", "skrub"
N_TIMED_ROWS = 10_000
_SKEWED = 3


def hdenet(x: pd.DataFrame, y: np.ndarray, text: list[str], is_regression: bool) -> Fitted:
    from hdenet import Predictor
    from hdenet_training import HDENetClassifier, HDENetRegressor

    data = (
        (HDENetRegressor if is_regression else HDENetClassifier)("fast").fit(x, y).predictor_.data
    )
    model = Predictor(data, n_threads=1)
    return lambda x: x, model.predict if is_regression else model.predict_proba


def catboost(x: pd.DataFrame, y: np.ndarray, text: list[str], is_regression: bool) -> Fitted:
    from catboost import CatBoostClassifier, CatBoostRegressor

    strings = list(x.select_dtypes("str"))
    model = (CatBoostRegressor if is_regression else CatBoostClassifier)(
        text_features=text,
        cat_features=[name for name in strings if name not in text],
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )

    def prepare(x: pd.DataFrame) -> pd.DataFrame:
        return x.fillna(dict.fromkeys(strings, ""))

    model.fit(prepare(x), y)
    predict = model.predict if is_regression else model.predict_proba
    return prepare, lambda x: predict(x, thread_count=1)


def skrub(x: pd.DataFrame, y: np.ndarray, text: list[str], is_regression: bool) -> Fitted:
    from skrub import tabular_pipeline

    np.random.seed(0)  # the pipeline takes no seed of its own
    model = tabular_pipeline("regressor" if is_regression else "classifier").fit(x, y)
    return lambda x: x, model.predict if is_regression else model.predict_proba


def measure(folder: Path, name: str, takes_logarithm: bool) -> dict:
    warnings.simplefilter("ignore")
    entry, x = read_index(folder)[name], pd.read_csv(folder / f"{name}.csv")
    y, is_regression = x.pop("target").to_numpy(), entry["task"] == "regression"
    y = np.log(y) if takes_logarithm else y if is_regression else pd.factorize(y, sort=True)[0]
    text = entry["text_columns"]
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.2, shuffle=False)
    # Trailing spaces keep the copies of a row apart, so that nobody can score them only once.
    n_copies = -(-N_TIMED_ROWS // len(x_test))
    copies = (x_test.assign(**{c: x_test[c] + " " * k for c in text}) for k in range(n_copies))
    many = pd.concat(copies)[:N_TIMED_ROWS]
    many = many.assign(**{c: many[c].str.rstrip() for c in text if 2 * x[c].nunique() < len(x)})

    result = {"table": f"{name}, logarithm" if takes_logarithm else name}
    for contender, fit in zip(("hdenet", *PEERS), (hdenet, catboost, skrub), strict=True):
        __import__({"hdenet": "hdenet_training.estimators"}.get(contender, contender.lower()))
        started = time.perf_counter()
        prepare, predict = fit(x, y, text, is_regression)
        seconds = time.perf_counter() - started
        answers = predict(prepare(x_test)).astype(float)
        loss = (root_mean_squared_error if is_regression else log_loss)(y_test, answers)
        singles = [prepare(x_test[i : i + 1]) for i in range(50)]
        one = min(timeit.repeat(lambda: list(map(predict, singles)), number=1, repeat=3))  # noqa: B023
        rows = prepare(many)
        bulk = min(timeit.repeat(lambda: predict(rows), number=1, repeat=3))  # noqa: B023
        figures = {"loss": loss, "fit": seconds, "one": 50 / one, "many": N_TIMED_ROWS / bulk}
        result[contender] = {key: float(f"{value:.5g}") for key, value in figures.items()}
    return result


def report(results: list[dict]) -> str:
    losses, speeds, ratios = [], [], []
    for found in sorted(results, key=lambda found: found["table"]):
        ours, peers = found["hdenet"], [found[name] for name in PEERS]
        ratio = ours["loss"] / min(peer["loss"] for peer in peers)
        shown = (f"{each['loss']:,.{3 * (each['loss'] < 100)}f}" for each in (ours, *peers))
        losses.append([found["table"], *shown, f"{ratio:.3f}"])
        if "," not in found["table"]:
            ratios.append(ratio)
            rates = (
                f"{ours[k]:,.0f} ({ours[k] / max(peer[k] for peer in peers):.1f}x)"
                for k in ("one", "many")
            )
            speeds.append([found["table"], *(f"{e['fit']:.0f}" for e in (ours, *peers)), *rates])
    fits = (f"{name} fit, s" for name in ("hdenet", *PEERS))
    return "\n".join(
        [
            table(["Loss", "hdenet", *PEERS, "Against the better"], losses),
            table(["", *fits, "Rows/s, one row", "Rows/s, 10,000 rows"], speeds),
            f"Lower on {sum(r < 1 for r in ratios)} of {len(ratios)}; "
            f"median ratio {statistics.median(ratios):.3f}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with index.json and the tables")
    parser.add_argument("--results", type=Path, required=True, help="JSON Lines file to append to")
    options = parser.parse_args()
    calls = {}
    for name, entry in read_index(options.data).items():
        if entry["text_columns"]:
            calls[name] = measure, options.data, name, False
            y = pd.read_csv(options.data / f"{name}.csv")["target"]
            # A few rows decide the RMSE of a skewed amount, so its logarithm is tried too.
            if entry["task"] == "regression" and y.min() > 0 and y.skew() > _SKEWED:
                calls[f"{name}, logarithm"] = measure, options.data, name, True
    print(report(resumed(options.results, calls)))


if __name__ == "__main__":
    main()
