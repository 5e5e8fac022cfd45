"""The speed of everything but the service under load. Run it on an idle machine."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch

from benchmarks import release
from benchmarks.serving import bodies
from benchmarks.workloads import SERVED, TEXT_WORDS, Eager, Workload, table
from hdenet import DataWarning, Predictor
from hdenet.model.compiled import CompiledModel
from hdenet.model.providers import CPU, open_session
from hdenet.tables.frames import select_columns
from hdenet_training.network.examples import network_inputs
from tests.running import Server, eventually

NARROW = Workload("narrow")
Lines = Iterator[str]


def seconds(work: Callable[[], object], number: int = 1, repeat: int = 7) -> float:
    work()
    return statistics.median(timeit.repeat(work, number=number, repeat=repeat)) / number


def command(*arguments: object) -> tuple[float, float]:
    """A whole `hdenet` command's seconds and peak megabytes."""
    # A small parent in between, since a child's peak starts at its parent's size.
    script = (
        "import resource, subprocess, sys, time; t = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    whole = [sys.executable, "-c", script, sys.executable, "-m", "hdenet", *map(str, arguments)]
    elapsed, kibibytes = map(float, subprocess.check_output(whole).split())
    return elapsed, kibibytes * 1024 / 1e6


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def encoded(
    workload: Workload, n_rows: int, n_threads: int = 1
) -> tuple[CompiledModel, np.ndarray]:
    model = CompiledModel(workload.prepare().model.read_bytes(), "cpu", n_threads)
    columns = select_columns(workload.rows(n_rows), model.encoder.names)
    return model, model.encoder.encode(columns).values


def graph_seconds(model: CompiledModel, values: np.ndarray) -> float:
    inputs = model.inputs(values)
    return seconds(lambda: model.session.run(inputs, len(values)))


def matrix_peak() -> float:
    """The best float32 FLOP/s of one core on a large product, by onnxruntime or NumPy."""
    from threadpoolctl import threadpool_limits

    from hdenet_training.compiler.graph import FLOAT, Graph

    x, graph = np.ones((1024, 1024), np.float32), Graph()
    graph.op("MatMul", graph.input("x", FLOAT, 1024), x)
    session = open_session(graph.finish("y", 1024).SerializeToString(), CPU)
    with threadpool_limits(1):
        best = min(seconds(lambda: session.run(None, {"x": x})), seconds(lambda: x @ x))
    return 2 * 1024**3 / best


def graphs() -> Lines:
    torch.set_num_threads(1)
    paper = Workload("narrow", "paper")
    model, values = encoded(paper, 10_240)
    eager = Eager(torch.load(paper.folder / "network.pt", weights_only=False), frozen=False)
    inputs, ours = network_inputs(model.schema, values)[:2], graph_seconds(model, values)
    theirs = seconds(lambda: eager(*inputs))
    graph = onnx.load(paper.model).graph
    products = {node.input[1] for node in graph.node if node.op_type in ("Conv", "Gemm", "MatMul")}
    flops = 2 * len(values) * sum(np.prod(c.dims) for c in graph.initializer if c.name in products)
    yield f"paper graph, 10,240 rows: {1e3 * ours:.1f} ms, torch eager {1e3 * theirs:.0f} ms"
    yield f"  {flops / ours / 1e9:.0f} GFLOP/s of a peak of {matrix_peak() / 1e9:.0f}"
    for shape in ("narrow", "wide"):
        model, values = encoded(Workload(shape), 10_240)
        plain = open_session(
            (Workload(shape, "paper").prepare().folder / "plain.onnx").read_bytes(), CPU
        )
        feed = dict(
            zip(("numbers", "categories"), network_inputs(model.schema, values), strict=False)
        )
        feed = {node.name: feed[node.name].numpy() for node in plain.get_inputs()}
        pair = graph_seconds(model, values), seconds(lambda: plain.run(None, feed), repeat=3)  # noqa: B023
        ours, theirs = (1e6 * time / len(values) for time in pair)
        yield f"{shape}: default graph {ours:.1f} µs a row, the paper's plain export {theirs:.1f}"


def python() -> Lines:
    from catboost import CatBoostClassifier

    for shape in SERVED:
        workload, frame = Workload(shape).prepare(), table(shape, 3000)
        peer = CatBoostClassifier(verbose=False, allow_writing_files=False)
        peer.fit(
            frame.drop(columns="label"),
            frame["label"],
            list(frame.filter(like="kind")),
            text_features=[name for name in TEXT_WORDS if name in frame] or None,
        )
        predictor = Predictor(workload.model)
        for rows, number in ((workload.rows(1), 200), (workload.rows(100_000), 1)):
            pair = (seconds(lambda: m.predict_proba(rows), number, 5) for m in (predictor, peer))  # noqa: B023
            ours, theirs = (1e3 * time for time in pair)
            yield f"{shape}, {len(rows):,} rows: Predictor {ours:.3f} ms, CatBoost {theirs:.3f} ms"
        if shape != "text":
            yield f"  the last release: {1e3 * released_seconds(workload, rows):.3f} ms"


def released_seconds(workload: Workload, rows: pd.DataFrame) -> float:
    script = (
        "import statistics, sys, timeit, pandas, hdenet;"
        "model, rows = hdenet.Predictor(sys.argv[1]), pandas.read_pickle(sys.argv[2]);"
        "print(statistics.median(timeit.repeat(lambda: model.predict_proba(rows), number=1)))"
    )
    with scratch() as folder:
        rows.to_pickle(folder / "rows")
        whole = [sys.executable, "-Wignore", "-c", script, release.model(workload), folder / "rows"]
        return float(subprocess.check_output(whole, env=release.environment()))


def files() -> Lines:
    n_cores = len(os.sched_getaffinity(0))
    bare = {n: 100_000 / graph_seconds(*encoded(NARROW, 100_000, n)) for n in (1, n_cores)}
    yield f"bare graph: {bare[1]:,.0f} rows/s on one core, {bare[n_cores]:,.0f} on {n_cores}"
    with scratch() as folder:
        for n_rows, suffix in [(n, s) for s in ("csv", "parquet") for n in (10**5, 10**6)] + [
            (10**4, "xlsx")
        ]:
            frame, path = NARROW.rows(n_rows), folder / f"rows.{suffix}"
            getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
            out = folder / ("out.csv" if suffix == "xlsx" else f"out.{suffix}")
            elapsed, megabytes = sorted(
                command("predict", NARROW.model, path, "--out", out) for _ in range(3)
            )[1]
            yield f"predict, {n_rows:,} rows of {suffix}: {elapsed:.2f} s, {megabytes:.0f} MB"


def service() -> Lines:
    with scratch() as folder:
        (path := folder / "m.onnx").write_bytes(NARROW.prepare().model.read_bytes())
        started = time.perf_counter()
        with Server(path, "--poll-interval", 0.01, "--allow-breaking-reload") as server:
            elapsed = time.perf_counter() - started
            yield f"ready in {elapsed:.2f} s, {server.megabytes():.0f} MB idle"
            for query, n_rows in (("?explain=true", 1), ("", 1000), ("", 10_000), ("", 100_000)):
                body = bodies.rows(NARROW.rows(n_rows)).body
                send = partial(server.post, f"/predict{query}", content=body)
                send().raise_for_status()
                elapsed, peak = seconds(send, repeat=5), server.megabytes("VmHWM")
                yield f"/predict{query}, {n_rows:,} rows: {1e3 * elapsed:.1f} ms, {peak:.0f} MB"
            other = Workload("categorical").prepare().model.read_bytes()
            started = time.perf_counter()
            path.write_bytes(other)
            eventually(
                lambda: sum(entry["message"] == "model loaded" for entry in server.entries) == 2
            )
            yield f"reload: {1e3 * (time.perf_counter() - started):.0f} ms"


def drift() -> Lines:
    from hdenet.model.drift import DriftCounter

    for shape in SERVED:
        model, values = encoded(Workload(shape), 1000)
        counter, predictions = DriftCounter(model.card, 3600), model.predict(values)
        cost = seconds(lambda: counter.observe(values, predictions), number=30)  # noqa: B023
        yield f"{shape}: drift takes {1e6 * cost / len(values):.2f} µs a row"


def training(n_rows: int = 500, shape: str = "narrow") -> Lines:
    with scratch() as folder:
        (frame := table(shape, n_rows)).to_csv(folder / "t.csv", index=False)
        elapsed, megabytes = command(
            "train", folder / "t.csv", "--target", "label", "--out", folder / "m.onnx"
        )
        size = f"{n_rows:,} rows of {frame.shape[1] - 1} columns"
        yield f"train, {size}: {elapsed:.1f} s, {megabytes:.0f} MB"


PARTS = {part.__name__: part for part in (graphs, python, files, service, drift, training)}
PARTS["large-training"] = lambda: training(1_000_000, "long")

if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    for name in parser.parse_args().parts:
        for line in PARTS[name]():
            print(line, flush=True)
