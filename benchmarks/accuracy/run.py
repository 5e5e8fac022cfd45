"""Fit contenders on a folder of tables and append their test scores to a results file.

A run that is already in the file is skipped, so an interrupted benchmark resumes.
"""

import argparse
import json
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn import metrics

from benchmarks.accuracy import peers, presets, tables

CONTENDERS = {
    **presets.CONTENDERS,
    "catboost": peers.catboost,
    "xgboost": peers.xgboost,
    "lightgbm": peers.lightgbm,
    "realmlp": peers.realmlp,
}


def scores(table: tables.Table, predicted: np.ndarray) -> dict[str, float]:
    y = table.rows("test")[1]
    if table.is_regression:
        return {"rmse": metrics.root_mean_squared_error(y, predicted)}
    predicted = predicted / predicted.sum(axis=1, keepdims=True, dtype=float)
    labels = predicted.argmax(axis=1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, labels, average="macro", zero_division=0
    )
    return {
        "accuracy": metrics.accuracy_score(y, labels),
        "log_loss": metrics.log_loss(y, predicted, labels=range(predicted.shape[1])),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "auc": np.mean([metrics.roc_auc_score(y == k, predicted[:, k]) for k in np.unique(y)]),
    }


def measure(options: argparse.Namespace, contender: str, name: str, seed: int) -> dict:
    table = tables.load(options.data, name, development=options.development)
    for library in ("catboost", "lightgbm", "torch._dynamo"):  # imports are no part of a fit
        import_module(library)
    started = time.perf_counter()
    predict = CONTENDERS[contender](table, seed, options.threads)
    seconds = time.perf_counter() - started
    result = scores(table, predict(table.rows("test")[0]))
    result = {"seconds": seconds, **result}
    if contender in presets.CONTENDERS:
        result |= presets.graph_figures(predict.__self__, table)
    result = {key: float(f"{value:.6g}") for key, value in result.items()}
    return {"contender": contender, "table": name, "seed": seed, **result}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with index.json and tables/")
    parser.add_argument("--results", type=Path, required=True, help="JSON Lines file to append to")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, required=True)
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--official", action="store_true", help="the paper's official splits only")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1, help="cores for each fit")
    parser.add_argument("--jobs", type=int, help="fits at once (default: fill the cores)")
    parser.add_argument("--development", action="store_true", help="use no test rows")
    options = parser.parse_args()

    index = tables.read_index(options.data)
    names = sorted(options.tables or index, key=lambda name: -index[name]["rows"])
    if options.official:
        names = [
            name for name in names if index[name]["in_paper"] and index[name]["official_split"]
        ]
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    earlier = map(json.loads, options.results.read_text().splitlines())
    done = {(run["contender"], run["table"], run["seed"]) for run in earlier}
    wanted = [(c, n, s) for s in range(options.seeds) for n in names for c in options.contenders]

    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    n_jobs = options.jobs or max(1, len(os.sched_getaffinity(0)) // options.threads)
    with ProcessPoolExecutor(n_jobs, multiprocessing.get_context("spawn")) as pool:
        futures = [pool.submit(measure, options, *run) for run in wanted if run not in done]
        for future in as_completed(futures):
            line = json.dumps(future.result())
            print(line, flush=True)
            with options.results.open("a") as file:
                file.write(line + "\n")


if __name__ == "__main__":
    main()
