"""Ordinary callers and probes, beside every costly request, bad caller and upset in turn."""

import contextlib
import json
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.markdown import table
from tests import costly
from tests.running import DEMO, PENGUIN, PENGUINS, Server, eventually, trained
from tests.test_connections import head
from tests.test_strain import connect, raw

N_CALLERS = 20


def upsets(server: Server, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    def send(request: costly.Request) -> int:
        url = server.url + request.path
        status = httpx.post(
            url, content=request.body, headers=request.headers, timeout=60
        ).status_code
        assert status == request.statuses[1], status
        return status

    def hold(data: bytes, seconds: float) -> None:
        with contextlib.ExitStack() as stack:
            for _ in range(N_CALLERS):
                caller: socket.socket = stack.enter_context(connect(server, 4096))
                caller.sendall(data)
            time.sleep(seconds)

    def roll_back() -> None:
        for data in (fewer, DEMO.read_bytes()) * 3:
            before = server.metric("hdenet_reloads_total", outcome="loaded")
            (folder / "m.onnx").write_bytes(data)
            server.process.send_signal(signal.SIGHUP)
            eventually(lambda: server.metric("hdenet_reloads_total", outcome="loaded") > before)  # noqa: B023
            time.sleep(1)

    def clean() -> None:
        shutil.rmtree(folder / "temporary")
        roll_back()

    penguins = pd.read_csv(PENGUINS).drop(columns=["year", "sex"])
    fewer = trained(penguins, folder / "temporary", "species", quick=True).read_bytes()
    for name, make in costly.CASES.items():
        yield name.replace("_", " "), lambda request=make(10): send(request)  # noqa: B008
    explained = json.dumps([PENGUIN] * 100).encode()
    explained = (
        head(length=len(explained)).replace(b"/predict", b"/predict?explain=true") + explained
    )
    yield "slow uploads of 64 MiB", lambda: hold(head(length=64 << 20) + b" " * 100_000, 12)
    yield "replies never read", lambda: hold(raw(costly.null_rows(10)), 15)
    yield "callers that leave", lambda: [hold(explained, 0.1) for _ in range(20)]
    yield "rollbacks and SIGHUP", roll_back
    yield "temporary folder removed", clean


def watch(server: Server, done: threading.Event) -> tuple[Counter[object], float]:
    """Small and large predictions, a probe and a scrape, again and again."""
    outcomes, slowest = Counter(), 0.0
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        while not done.wait(0.01):
            started = time.perf_counter()
            client.get("/readyz").raise_for_status()
            slowest = max(slowest, time.perf_counter() - started)
            client.get("/metrics").raise_for_status()
            outcomes[client.post("/predict", json=[PENGUIN]).status_code] += 1
    return outcomes, slowest


def call_large(server: Server, done: threading.Event) -> Counter[object]:
    body, outcomes = json.dumps([PENGUIN] * 2000), Counter()
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        while not done.wait(0.1):
            outcomes[client.post("/predict", content=body).status_code] += 1
    return outcomes


def strain(n_workers: int) -> None:
    """A request that is lost, or a costly one with the wrong status, raises."""
    rows, total = [], Counter()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2) as pool:
        ((folder := Path(name)) / "temporary").mkdir()
        shutil.copy(DEMO, folder / "m.onnx")
        env = {"TMPDIR": str(folder / "temporary")}
        with Server(folder, "--workers", n_workers, env=env) as server:
            for upset, cause in upsets(server, folder):
                done = threading.Event()
                small, large = (
                    pool.submit(watch, server, done),
                    pool.submit(call_large, server, done),
                )
                started = time.perf_counter()
                try:
                    cause()
                finally:
                    done.set()
                seconds, (outcomes, slowest) = time.perf_counter() - started, small.result()
                total += (outcomes := outcomes + large.result())
                figures = f"{seconds:.1f}", f"{1e3 * slowest:.0f}", f"{server.megabytes():.0f}"
                rows.append([upset, *figures, str(dict(outcomes))])
            n_failed = server.metric("hdenet_requests_total", status="500")
            peak = server.megabytes("VmHWM")
    print(table(["Beside", "Seconds", "Slowest probe, ms", "MB after", "Others' statuses"], rows))
    print(f"{n_workers} workers: {dict(total)}, {n_failed:.0f} failed, peaks add to {peak:.0f} MB")
