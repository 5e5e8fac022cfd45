"""The service under too much load, beside its largest request, and over time."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from benchmarks.serving import bodies, load
from benchmarks.strain import strain
from benchmarks.workloads import Workload
from hdenet.serving.settings import Settings
from tests.running import Server

NARROW = Workload("narrow")


def pinned_server() -> Server:
    return Server(
        NARROW.prepare().model, command=[*load.ON_SERVER_CORE, sys.executable, "-m", "hdenet"]
    )


def slowest_during(
    server: Server, work: Callable[[], object], *, predict: bool
) -> tuple[object, str]:
    """Run `work`, and meanwhile keep probing, with one-row predictions too if asked."""
    row, slowest = bodies.rows(NARROW.rows(1)).body, 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not running.done():
            for ask in [
                lambda: server.get("/readyz"),
                lambda: server.post("/predict", content=row),
            ][: 1 + predict]:
                started = time.perf_counter()
                ask().raise_for_status()
                slowest = max(slowest, time.perf_counter() - started)
            time.sleep(0.005)
    return (
        running.result(),
        f"slowest probe {1e3 * slowest:.0f} ms, peak {server.megabytes('VmHWM'):.0f} MB",
    )


def overload() -> None:
    """With ten times as many callers as the queue has places for."""
    defaults = Settings()
    for n_rows in (1, 100, 1000, 10_000):
        request = bodies.rows(NARROW.rows(n_rows))
        places = min(defaults.max_queue, defaults.max_queue_bytes // len(request.body))
        with pinned_server() as server:
            result, summary = slowest_during(
                server,
                partial(load.wrk, server.port, request, 10 * places, 5),
                predict=False,
            )
            statuses = Counter(
                {s.labels["status"]: int(s.value) for s in server.samples("hdenet_requests_total")}
            )
            print(
                f"{10 * places:,} callers of {n_rows:,} rows: {dict(+statuses)},",
                f"{result['broken']} broken, {summary}",
            )


def largest() -> None:
    for shape, make in ((s, m) for s in ("narrow", "wide") for m in (bodies.rows, bodies.arrow)):
        workload, defaults = Workload(shape).prepare(), Settings()
        row_bytes = len(make(workload.rows(1000)).body) / 1000
        request = make(
            workload.rows(min(defaults.max_rows, int(0.99 * defaults.max_body_bytes / row_bytes)))
        )
        with Server(workload.model) as server:
            url = server.url + request.path
            send = partial(
                httpx.post, url, content=request.body, headers=request.headers, timeout=60
            )
            response, summary = slowest_during(server, send, predict=shape == "narrow")
            print(
                f"{shape} {make.__name__}, {len(request.body) / 1e6:.0f} MB:",
                f"{response.status_code}, {summary}",
            )


def soak(minutes: int) -> None:
    """Every kind of request in turn, bad ones too, with the model reloaded every few seconds."""
    requests = [
        make(NARROW.rows(n))
        for make in (bodies.rows, bodies.arrow, bodies.binary_tensors)
        for n in (1, 1000)
    ]
    requests += [bodies.rows(NARROW.rows(50).assign(measurement_1=cell)) for cell in ("bad", 1e9)]
    requests.append(bodies.Request("/predict?explain=true", requests[0].body, {}))
    versions = [NARROW.model.read_bytes(), Workload("narrow", "paper").prepare().model.read_bytes()]
    (path := NARROW.folder / "soak" / "model.onnx").parent.mkdir(exist_ok=True)
    path.write_bytes(versions[0])
    with Server(path) as server:
        for minute in range(1, minutes + 1):
            for i in range(30):
                path.write_bytes(versions[i % 2])
                load.wrk(server.port, requests[i % len(requests)], 8, 2)
            n_requests, n_failed = (
                server.metric("hdenet_requests_total", **k) for k in ({}, {"status": "500"})
            )
            print(
                f"minute {minute}: {server.megabytes():.0f} MB,",
                f"{n_requests:,.0f} requests, {n_failed:.0f} failed",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["overload", "largest", "strain", "soak"])
    parser.add_argument("--minutes", type=int, default=10, help="of the soak")
    options = parser.parse_args()
    parts = {
        "overload": overload,
        "largest": largest,
        "strain": lambda: [strain(n) for n in (1, 2)],
        "soak": lambda: soak(options.minutes),
    }
    for name in options.parts or parts:
        parts[name]()
