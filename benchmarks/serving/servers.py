"""Starting hdenet and its peers, each from its own environment and on the same core."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks import release
from benchmarks.serving.load import ON_SERVER_CORE
from benchmarks.workloads import Workload
from tests.environments import cached
from tests.running import eventually
from tests.system.programs import free_port, started

_ONNXRUNTIME = "onnxruntime==1.32.0"
_FASTAPI = ("fastapi==0.170.8", "uvicorn[standard]==0.58.0")
# MLServer leaves these open, and pip finds no releases of them that go together.
_TELEMETRY = (
    *(f"opentelemetry-{name}==1.44.0" for name in ("sdk", "exporter-otlp-proto-grpc")),
    *(f"opentelemetry-instrumentation-{name}==0.65b0" for name in ("fastapi", "grpc")),
)
_MLSERVER = ["mlserver==1.7.1", "httptools", "uvloop<0.22", *_TELEMETRY, _ONNXRUNTIME, "catboost"]
# The environment, its packages, and the script with its arguments.
PEERS = {
    "KServe": ("kserve", ["kserve==0.21.0", _ONNXRUNTIME], ["kserve_server.py"]),
    "MLServer": ("mlserver", _MLSERVER, ["mlserver_server.py"]),
    "FastAPI": ("fastapi", [*_FASTAPI, _ONNXRUNTIME], ["fastapi_server.py"]),
    "CatBoost": ("catboost", [*_FASTAPI, "catboost"], ["fastapi_server.py", "catboost"]),
    "Lean CatBoost": ("mlserver", _MLSERVER, ["mlserver_server.py", "catboost"]),
}
COMPILED_PEER = "MLServer, compiled graph"
RELEASE = "hdenet 0.1.0"


@contextmanager
def serving(name: str, workload: Workload) -> Iterator[int]:
    port = free_port()
    command = [sys.executable, "-m", "hdenet", "serve", workload.model, "--port", port]
    env = dict(os.environ)
    if name == RELEASE:
        env, command[4] = release.environment(), release.model(workload)
    elif name != "hdenet":
        environment, packages, (script, *arguments) = PEERS[name.partition(",")[0]]
        python = cached(environment, *packages) / "python"
        command = [python, Path(__file__).parent / "peers" / script, *arguments]
    env |= {
        "BENCH_FOLDER": str(workload.folder),
        "BENCH_PORT": str(port),
        "BENCH_GRAPH": "model.onnx" if name == COMPILED_PEER else "plain.onnx",
        "ORT_DISABLE_TELEMETRY": "1",
        "OTEL_SDK_DISABLED": "true",
    }
    log = workload.folder / f"{name}.log"
    with started(log, *ON_SERVER_CORE, *command, env=env, cwd=workload.folder) as process:

        def is_up() -> bool:
            assert process.poll() is None, log.read_text()
            return bool(httpx.get(f"http://127.0.0.1:{port}/v2/health/ready"))

        eventually(is_up, 1800)  # CatBoost is fitted at its first start
        yield port
