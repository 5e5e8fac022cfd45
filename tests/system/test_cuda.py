"""onnxruntime's real CUDA provider, on stub NVIDIA libraries: no kernel runs, and all is zeros."""

import importlib.util
import io
import os
import subprocess
import sys

import onnx
import pandas as pd
import pytest

from hdenet.model import file
from hdenet.model.compiled import CompiledModel
from hdenet.model.examples import example_row
from hdenet.model.nvidia import has_card
from hdenet.model.providers import CPU, CUDA
from tests import tables
from tests.running import DEMO, PENGUIN, PENGUINS, ROOT, Server, cli, trained
from tests.system import nvidia_stub

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(not nvidia_stub.PROVIDER.exists(), reason="needs the Linux GPU wheel"),
]
without_real_libraries = pytest.mark.skipif(
    has_card() or importlib.util.find_spec("nvidia") is not None,
    reason="NVIDIA's own libraries would be found",
)

PLACE_ON_CUDA_ALONE = """
import pathlib, sys
from hdenet.model.providers import CUDA, open_session, session_options
for path in sys.argv[1:]:
    options = session_options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    print(open_session(pathlib.Path(path).read_bytes(), CUDA, options).get_providers()[0])
"""
FAIL_AFTER_LOADING = """
import pathlib, sys
from hdenet.model import compiled, trial
trial.measure = lambda *_: [False, True]  # the stubs' speed means nothing
model = compiled.CompiledModel.open(pathlib.Path(sys.argv[1]))
for _ in range(2):
    outputs = model.session.run(model.made_up_inputs(300), 300)
    print(model.session.provider, len(outputs))
    pathlib.Path(sys.argv[2]).touch()
"""


@pytest.fixture(scope="module")
def stubs(tmp_path_factory):
    """Gives the environment for a machine with these libraries, and these `STUB_` settings."""
    folders = nvidia_stub.build(tmp_path_factory.mktemp("stubs"))

    def environment(libraries=tuple(folders), **settings):
        # Preloaded, they win over NVIDIA's own wheels where those are installed.
        preloaded = " ".join(str(folders[name] / name) for name in libraries)
        chosen = {f"STUB_{name.upper()}": str(value) for name, value in settings.items()}
        return {"LD_PRELOAD": preloaded, **chosen}

    environment.libraries = set(folders)
    return environment


@pytest.fixture(scope="module")
def zeros(tmp_path_factory):
    """A regression whose graph answers zero, so that the stubs pass its trial."""
    model = onnx.load(ROOT / "tests/formats/1-regression.onnx")
    last = [node for node in model.graph.node if node.op_type == "Conv"][-1]
    for constant in model.graph.initializer:
        if constant.name in last.input:
            constant.raw_data = bytes(len(constant.raw_data))
    path = tmp_path_factory.mktemp("zeros") / "zeros.onnx"
    path.write_bytes(file.seal(model.SerializeToString()))
    return path


def python(environment, *arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def predict(environment, *options):
    return python(environment, "-m", "hdenet", "predict", DEMO, PENGUINS, *options)


def test_every_node_of_each_kind_of_graph_is_placed_on_cuda(stubs, tmp_path):
    models = [DEMO, *(ROOT / "tests/formats").glob("*.onnx")]
    for routing in ("quantile", "tree", "periodic", "plr"):
        options = "--ignore", "y", "--preset", "paper", "--routing", routing
        models += [
            trained(tables.planted(), tmp_path, "amount", *options, name=routing, quick=True)
        ]
    models += [trained(tables.customers(), tmp_path, "churn", *tables.CUSTOMER_OPTIONS, quick=True)]
    result = python(stubs(), "-c", PLACE_ON_CUDA_ALONE, *models)
    assert result.stdout.split() == [CUDA] * len(models), result.stderr


def test_the_placement_check_refuses_a_node_that_has_no_cuda_kernel(stubs, tmp_path):
    model = onnx.load(DEMO)
    last = model.graph.node[-1]
    model.graph.node.append(onnx.helper.make_node("Atanh", ["before"], [last.output[0]]))
    last.output[0] = "before"
    onnx.save(model, tmp_path / "stray.onnx")
    result = python(stubs(), "-c", PLACE_ON_CUDA_ALONE, tmp_path / "stray.onnx")
    assert "fallback to CPU EP has been explicitly disabled" in result.stderr


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({}, "the model's outputs on CUDA differ from the CPU's by 1.0e+00"),
        ({"memory": 1000}, "the GPU is out of memory"),
        ({"driver": 12020}, "driver is too old: it supports CUDA 12.2 and onnxruntime needs 13"),
        ({"init": 803}, "does not match its kernel module"),
        ({"capability": 70}, "the Stub GPU (compute capability 7.0) is too old"),
        (
            {"capability": 100, "error": 209, "error_file": DEMO},
            "has no kernels for the Stub GPU (compute capability 10.0)",
        ),
        pytest.param(
            {"libraries": [nvidia_stub.DRIVER]},
            "libraries are missing (libcu",
            marks=without_real_libraries,
        ),
    ],
)
def test_auto_answers_from_the_cpu_and_cuda_fails_with_one_line_of_cause(stubs, machine, cause):
    auto, cuda = predict(stubs(**machine)), predict(stubs(**machine), "--device", "cuda")
    expected = cli("predict", DEMO, PENGUINS, "--device", "cpu").table
    assert pd.read_csv(io.StringIO(auto.stdout), keep_default_na=False).equals(expected)
    assert auto.stderr.startswith("falling back from CUDA to the CPU: ")
    assert (cuda.returncode, cuda.stdout) == (2, "")
    assert cuda.stderr.startswith("hdenet: error: CUDA was asked for but does not work: ")
    for message in (auto.stderr, cuda.stderr):
        assert cause in message
        assert message.count("\n") == 1
        assert ("extra" in message) == ("libraries" in machine)


def test_memory_that_runs_out_only_for_the_largest_tile_is_found_at_load(stubs, zeros):
    script = "import hdenet, sys; hdenet.Predictor(sys.argv[1])"
    assert python(stubs(), "-c", script, zeros).stderr == ""
    result = python(stubs(memory=1_100_000), "-c", script, zeros)
    assert result.stderr == "falling back from CUDA to the CPU: the GPU is out of memory\n"


def test_auto_answers_a_batch_that_fails_later_from_the_cpu(stubs, zeros, tmp_path):
    machine = stubs(error=2, error_file=tmp_path / "full")
    result = python(machine, "-c", FAIL_AFTER_LOADING, zeros, tmp_path / "full")
    assert result.stdout.split() == [CUDA, "300", CPU, "300"]
    assert result.stderr == "falling back from CUDA to the CPU: the GPU is out of memory\n"


@without_real_libraries
def test_cudnn_alone_can_be_missing(stubs):
    result = predict(stubs(stubs.libraries - {nvidia_stub.CUDNN}))
    assert result.stderr.endswith("are missing (libcudnn.so.9); install the extra `cuda`\n")


def test_a_driver_with_no_card_is_passed_over_in_silence(stubs):
    result = predict(stubs(init=100))
    assert (result.returncode, result.stderr) == (0, "")
    assert "finds no card" in predict(stubs(init=100), "--device", "cuda").stderr


def test_a_server_that_falls_back_says_so_in_its_log_and_metrics(stubs):
    with Server(DEMO, env=stubs()) as server:
        assert server.predict([PENGUIN])[0]["label"] == "Adelie"
        assert server.metric("hdenet_cpu_fallback") == 1
        assert server.metric("hdenet_model_info", provider=CPU) == 1
        (warning,) = [entry for entry in server.entries if entry["level"] == "warning"]
        assert "differ from the CPU's" in warning["message"]
        assert len(server.entries) == server.log.count("\n")  # all of it is JSON


def test_a_server_on_cuda_answers_from_it_and_reports_a_later_failure(stubs, zeros, tmp_path):
    schema = CompiledModel.open(zeros, "cpu").schema
    rows = [example_row(schema)]
    machine = stubs(error=700, error_file=tmp_path / "broken")
    with Server(zeros, "--device", "cuda", env=machine) as server:
        assert f"with {CUDA}" in server.log
        values = [prediction["value"] for prediction in server.predict(rows * 5000)]
        assert values == pytest.approx([schema.target.center] * 5000)
        (tmp_path / "broken").touch()
        reply = server.post("/predict", json=rows)
        assert reply.status_code == 500
        assert "illegal memory access" in reply.json()["error"]
        assert server.metric("hdenet_cpu_fallback") == 0
        assert len(server.entries) == server.log.count("\n")


def test_the_device_check_passes_a_model_that_agrees_and_fails_one_that_differs(stubs, zeros):
    passed = python(stubs(), "-m", "hdenet", "devices", zeros)
    assert passed.returncode == 0, passed.stderr
    assert "differs from the CPU by at most 0.0e+00" in passed.stdout
    failed = python(stubs(), "-m", "hdenet", "devices", DEMO)
    assert failed.returncode == 2
    assert "differ from the CPU's" in failed.stderr
