"""The last release, taken from git's history, to measure beside today's code."""

import os
import sys
from pathlib import Path

from benchmarks.workloads import FOLDER, Workload
from tests.environments import run
from tests.running import ROOT

COMMIT = "66b50cb"


def environment() -> dict[str, str]:
    """In which this Python imports the release."""
    folder = FOLDER / COMMIT
    if not folder.exists():
        folder.mkdir(parents=True)
        run("git", "-C", ROOT, "archive", "-o", folder / "source.tar", COMMIT)
        run("tar", "-C", folder, "-xf", folder / "source.tar")
    paths = os.pathsep.join(str(folder / part) for part in ("service", "training"))
    return os.environ | {"PYTHONPATH": paths}


def model(workload: Workload) -> Path:
    """What the release trains on the workload's table."""
    path = workload.prepare().folder / COMMIT / "model.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        options = "--target", "label", "--preset", workload.preset, "--out", path
        table = workload.folder / "train.csv"
        run(sys.executable, "-m", "hdenet", "train", table, *options, env=environment())
    return path
