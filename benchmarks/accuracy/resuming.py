"""Measuring tables side by side, one on each core, into a results file."""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path


def resumed(path: Path, calls: dict[str, tuple]) -> list[dict]:
    """For each table's name, a function and its arguments. Those in the file are not run again."""
    path.touch()
    results = list(map(json.loads, path.read_text().splitlines()))
    done = {found["table"] for found in results}
    os.environ["OMP_NUM_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), context) as pool:
        for future in as_completed([pool.submit(*calls[n]) for n in calls if n not in done]):
            results.append(future.result())
            with path.open("a") as file:
                file.write(json.dumps(results[-1]) + "\n")
    return results
