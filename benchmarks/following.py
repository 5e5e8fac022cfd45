"""What the prediction log and a shadow cost, and `hdenet outcomes` on a long log."""

import argparse
import gc
import os
import shutil
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.interfaces import NARROW, Lines, command, scratch
from benchmarks.serving import bodies, load
from benchmarks.workloads import table
from tests.running import Server

N_ROUNDS, N_REQUEST_ROWS, N_LOGGED_ROWS = 5, 100_000, 10_000_000
N_LATENCY_ROUNDS = 40  # a median at half load swings widely from one round to the next


def served(folder: Path, *options: object, is_pinned: bool = True) -> Server:
    for name in ("live", "other"):
        shutil.copy(NARROW.prepare().model, folder / f"{name}.onnx")
    cores = load.SERVER_CORE if is_pinned else f"{load.SERVER_CORE},{load.CLIENT_CORE}"
    start = "taskset", "-c", str(cores), sys.executable, "-m", "hdenet"
    return Server(folder, "--default-model", "live", *options, command=start)


def log() -> Lines:
    plain, frame = bodies.rows(NARROW.rows(100)), NARROW.rows(100)
    with_ids = bodies.rows(frame.assign(id=[f"order-{i}" for i in range(100)]))
    requests = {"no ids": plain, "ids kept": replace(with_ids, path="/predict?keep=id")}
    for is_pinned in (True, False):
        with scratch() as folder, ExitStack() as stack:
            logged = "--prediction-log", folder / "log", "--prediction-log-seconds", 1
            off, on = (
                stack.enter_context(served(folder, *o, is_pinned=is_pinned)) for o in ((), logged)
            )
            for name, request in requests.items():
                rates = defaultdict(list)
                for _ in range(N_ROUNDS):
                    for server in (on, off):
                        found = load.wrk(server.port, request, 4, 1)
                        rates[server].append(100 * found["requests"] / found["seconds"])
                before, after = (statistics.median(rates[server]) for server in (off, on))
                n_dropped = on.metric("hdenet_prediction_log_rows_total", outcome="dropped")
                yield (
                    f"log, {'one core' if is_pinned else 'two cores'}, {name}: {before:,.0f} to "
                    f"{after:,.0f} rows/s ({after / before - 1:+.0%}); {n_dropped:.0f} dropped"
                )
            n_bytes = sum(path.stat().st_size for path in (folder / "log").glob("[!.]*"))
            n_rows = on.metric("hdenet_prediction_log_rows_total", outcome="written")
    yield f"log: {n_bytes / n_rows:.0f} bytes a row"


def shadow() -> Lines:
    with scratch() as folder, served(folder) as off, served(folder, "--shadow", "other") as on:
        for n_rows, connections in ((1, 64), (100, 4)):
            request, medians = bodies.rows(NARROW.rows(n_rows)), defaultdict(list)
            found = load.wrk(off.port, request, connections, 2)
            rate = found["requests"] / found["seconds"] / 2
            before = [on.metric("hdenet_shadow_rows_total", outcome=o) for o in ("scored", "shed")]
            for _ in range(N_LATENCY_ROUNDS):
                for server in (on, off):
                    results = load.at_fixed_rate(server.port, request, rate, 1.5)
                    medians[server].append(1e6 * statistics.median(s for _, s in results))
            after = [on.metric("hdenet_shadow_rows_total", outcome=o) for o in ("scored", "shed")]
            scored, shed = np.subtract(after, before)
            without, with_it = (statistics.median(medians[server]) for server in (off, on))
            yield (
                f"shadow, {n_rows} rows at {rate:,.0f} requests/s: median {without:.0f} to "
                f"{with_it:.0f} µs ({with_it / without - 1:+.0%}); "
                f"{shed / (scored + shed):.0%} shed"
            )


def outcomes() -> Lines:
    frame = table("narrow", N_REQUEST_ROWS, seed=1)
    labels = frame.pop("label")
    with scratch() as folder:
        with served(folder, "--prediction-log", folder / "log", is_pinned=False) as server:
            for start in range(0, N_LOGGED_ROWS, N_REQUEST_ROWS):
                ids = "order-" + pd.Series(range(start, start + N_REQUEST_ROWS)).astype(str)
                request = bodies.arrow(frame.assign(id=ids))
                server.post("/predict?keep=id", content=request.body, headers=request.headers)
                known = pd.DataFrame({"id": ids, "label": labels})
                known.to_csv(folder / "labels.csv", mode="a", header=not start, index=False)
            assert not server.metric("hdenet_prediction_log_rows_total", outcome="dropped")
        size = sum(path.stat().st_size for path in (folder / "log").iterdir()) / 1e6
        seconds, megabytes = command(
            "outcomes", folder / "log", folder / "labels.csv", "--on", "id"
        )
    yield f"outcomes, {N_LOGGED_ROWS:,} rows ({size:.0f} MB): {seconds:.0f} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (log, shadow, outcomes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    gc.freeze()
    for name in parser.parse_args().parts:
        os.sched_setaffinity(0, {load.CLIENT_CORE, *[load.SERVER_CORE] * (name == "outcomes")})
        for line in parts[name]():
            print(line, flush=True)
