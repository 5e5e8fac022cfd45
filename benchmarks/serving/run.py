"""hdenet beside its peers: one core each, rounds interleaved, medians.

Results go to a file for each workload, and one that is there is not measured again.
"""

import argparse
import gc
import json
import math
import os
import statistics
import time
import timeit
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np

from benchmarks.serving import bodies, load, report
from benchmarks.serving.servers import COMPILED_PEER, PEERS, RELEASE, serving
from benchmarks.workloads import FOLDER, Workload
from hdenet.model.compiled import CompiledModel
from hdenet.tables.frames import select_columns

WORKLOADS = {
    "narrow": Workload("narrow"),
    "wide": Workload("wide"),
    "categorical": Workload("categorical"),
    "text": Workload("text"),
}
JSON = {
    "hdenet": bodies.rows,
    "hdenet, JSON tensors": bodies.json_tensors,
    RELEASE: bodies.rows,
    "KServe": bodies.instances,
    "MLServer": bodies.rows,
    "MLServer, JSON tensors": bodies.json_tensors,
    "FastAPI": bodies.rows,
    "CatBoost": bodies.rows,
    "Lean CatBoost": bodies.rows,
    COMPILED_PEER: bodies.rows,
}
BINARY = {
    "hdenet": bodies.arrow,
    "hdenet, binary tensors": bodies.binary_tensors,
    "KServe": bodies.binary_tensors,
    "MLServer": bodies.json_tensors,
}
# The rows in a request, the connections, and each server's body.
CASES = {
    "1 row x 64": (1, 64, JSON),
    "100 rows": (100, 4, JSON),
    "1,000 rows": (1000, 2, JSON),
    "binary, 1,000 rows": (1000, 2, BINARY),
    "binary, 10,000 rows": (10_000, 2, BINARY),
    report.MEDIAN: (1, 1, JSON),
}
_MIN_REQUESTS, _WARM_UP = 20, 0.3
_CLIENT = httpx.Client(timeout=60, headers={"connection": "close"})


def measure(workload: Workload, n_rounds: int) -> dict[str, dict[str, float]]:
    model = CompiledModel(workload.prepare().model.read_bytes(), "cpu", n_threads=1)
    found = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        peers = ["CatBoost"] if workload.shape == "text" else list(PEERS)
        names = ["hdenet", *peers, *[COMPILED_PEER, RELEASE] * ("MLServer" in peers)]
        ports = {name: stack.enter_context(serving(name, workload)) for name in names}
        for name in {*JSON, *BINARY} - set(ports):
            if port := ports.get(name.split(",")[0]):
                ports[name] = port
        for case, (n_rows, connections, makers) in CASES.items():
            frame = workload.rows(n_rows)
            values = model.encoder.encode(select_columns(frame, model.encoder.names)).values
            expected = model.predict(values).outputs[0, 0]
            requests = {name: make(frame) for name, make in makers.items() if name in ports}
            lengths = {name: _check(name, ports[name], r, expected) for name, r in requests.items()}
            for _ in range(n_rounds):
                for name, request in requests.items():
                    result = load.wrk(ports[name], request, connections, lengths[name])
                    assert not result["refused"] + result["broken"], (name, case, result)
                    rate = n_rows * result["requests"] / result["seconds"]
                    found[case][name].append(result["median"] if connections == 1 else rate)
                    _post(ports[name], request)  # waits out the requests that wrk left behind
                if makers is BINARY:
                    found[case][report.BARE].append(_bare_rate(model, values))

        rate = max(statistics.median(found["1 row x 64"][name]) for name in peers) / 2
        for _ in range(n_rounds):
            for name in ("hdenet", *peers):
                if statistics.median(found["1 row x 64"][name]) > rate:
                    results = load.at_fixed_rate(
                        ports[name], JSON[name](workload.rows(1)), rate, _WARM_UP + 3
                    )
                    found[report.P99][name].append(
                        1e6 * np.quantile([s for _, s in results[int(rate * _WARM_UP) :]], 0.99)
                    )
    return {
        case: {n: round(statistics.median(v)) for n, v in by.items()} for case, by in found.items()
    }


def _post(port: int, request: bodies.Request) -> httpx.Response:
    url = f"http://127.0.0.1:{port}{request.path}"
    return _CLIENT.post(url, content=request.body, headers=request.headers)


def _check(name: str, port: int, request: bodies.Request, expected: float) -> int:
    """Warm the server up, check its answer, and say for how many seconds to load it."""
    for _ in range(2):
        started = time.perf_counter()
        answer = bodies.first_probability(_post(port, request))
    has_own_model = "CatBoost" in name or name == RELEASE
    assert has_own_model or abs(answer - expected) < 1e-4, (name, answer, expected)
    return math.ceil(min(2, _MIN_REQUESTS * (time.perf_counter() - started)))


def _bare_rate(model: CompiledModel, values: np.ndarray) -> float:
    inputs = model.inputs(values)
    times = timeit.repeat(lambda: model.session.run(inputs, len(values)), number=1, repeat=5)
    return len(values) / statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=FOLDER / "serving.json")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="also draw the results to this file")
    options = parser.parse_args()
    os.sched_setaffinity(0, {load.CLIENT_CORE})
    gc.freeze()  # a collection over torch's objects would stall the load and count as latency
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for name in options.workloads:
        if name not in results:
            results[name] = measure(WORKLOADS[name], options.rounds)
            options.results.write_text(json.dumps(results, indent=1))
        print(report.markdown(name, results[name]), flush=True)
    if options.chart:
        report.chart(results, options.chart)


if __name__ == "__main__":
    main()
