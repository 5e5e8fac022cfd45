"""Choosing a device, with a made-up card whose sessions run on the CPU.

tests/system/test_cuda.py has onnxruntime's real CUDA provider.
"""

import logging
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from fastapi.testclient import TestClient

from hdenet.api import create_app
from hdenet.errors import HdenetError
from hdenet.model import nvidia, providers, session, tiles, trial
from hdenet.model.compiled import CompiledModel
from hdenet.model.examples import background
from hdenet.model.providers import CPU, CUDA
from hdenet_training.network import hardware
from tests.running import DEMO, PENGUIN, train
from tests.tables import planted

H100 = nvidia.Gpu("H100", (9, 0), (13, 0))
NO_CARD = nvidia.NoGpu("no NVIDIA driver was found", has_card=False)
REFERENCE = CompiledModel.open(DEMO, "cpu")
ROWS = background(REFERENCE.schema, 9000)


class Card:
    """Notes the tiles that reach it. A tile takes 0.7 ms, and a row on the CPU 3 µs."""

    def __init__(self):
        self.tiles, self.error, self.offsets, self.seconds = [], None, {}, 7e-4

    def open(self, data, provider):
        opened = providers.open_session(data, CPU)
        return opened if provider == CPU else CardSession(self, opened)

    def measure(self, cpu, cuda, inputs):
        on_cpu = {n_rows: 3e-6 * n_rows for n_rows in (1, *cuda.sizes)}
        return trial.cuda_wins(on_cpu, dict.fromkeys(cuda.sizes, self.seconds))

    def load(self, device="auto"):
        model = CompiledModel.open(DEMO, device)
        self.tiles.clear()
        return model


class CardSession:
    """Stands for a session and for its binding."""

    def __init__(self, card, opened):
        self.card, self.opened, self.inputs, self.shapes = card, opened, {}, set()

    def io_binding(self):
        binding = CardSession(self.card, self.opened)
        binding.bind_cpu_input, binding.bind_output = binding.inputs.__setitem__, lambda *_: None
        return binding

    def run_with_iobinding(self, binding):
        if self.card.error:
            raise RuntimeError(self.card.error)
        (output,) = self.opened.run(None, binding.inputs)
        self.card.tiles.append(len(output))
        self.shapes.add(output.shape)
        assert len(self.shapes) == 1, "cuDNN would plan anew"
        binding.copy_outputs_to_cpu = lambda: [output + self.card.offsets.get(len(output), 0)]


@pytest.fixture
def card(monkeypatch):
    card = Card()
    monkeypatch.setattr(nvidia, "find_gpu", lambda: H100)
    monkeypatch.setattr(session, "cuda_obstacle", lambda: None)
    monkeypatch.setattr(providers, "_missing_libraries", lambda: None)
    monkeypatch.setattr(tiles, "open_session", card.open)
    monkeypatch.setattr(trial, "measure", card.measure)
    return card


@pytest.fixture
def logged(monkeypatch):
    """The warnings, however an earlier test's server has set the logger up."""
    messages = []
    monkeypatch.setattr(
        logging.getLogger("hdenet"), "warning", lambda text, *values: messages.append(text % values)
    )
    return messages


def assert_right(model, n_rows):
    expected = REFERENCE.predict(ROWS[:n_rows]).outputs
    np.testing.assert_allclose(model.predict(ROWS[:n_rows]).outputs, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("device", "n_rows", "expected"),
    [
        ("auto", 1, []),
        ("auto", 233, []),
        ("auto", 234, [512]),
        ("auto", 513, [4096]),
        ("auto", 8200, [4096, 4096, 64]),
        ("cuda", 1, [64]),
        ("cuda", 65, [512]),
        ("cpu", 9000, []),
    ],
)
def test_a_batch_goes_where_it_is_faster_in_the_least_tiles(card, logged, device, n_rows, expected):
    model = card.load(device)
    assert_right(model, n_rows)
    assert card.tiles == expected
    assert model.session.provider == (CPU if device == "cpu" else CUDA)
    assert logged == []


def test_a_batch_just_over_a_tile_stays_on_the_cpu_if_the_next_tile_costs_more():
    wins = trial.cuda_wins({1: 1, 64: 64, 512: 512}, {64: 50, 512: 200})
    assert np.flatnonzero(wins).tolist() == [*range(51, 65), *range(201, 513)]


def test_measuring_sets_each_providers_best_time_against_the_other(monkeypatch):
    class Timed:
        sizes = (64, 512)

        def __init__(self, seconds):
            self.seconds = seconds

        def run(self, inputs, _=None):
            return self.seconds(len(inputs["words"]))

    monkeypatch.setattr(trial, "_seconds", lambda run: run())
    inputs = {"words": np.zeros((512, 3), np.int64)}
    wins = trial.measure(Timed(lambda n_rows: n_rows), Timed(lambda _: 100), inputs)
    assert np.flatnonzero(wins).tolist() == list(range(101, 513))


@pytest.mark.parametrize(
    ("width", "sizes"),
    [(1, [64, 512, 4096]), (140, [64, 256, 2048]), (1024, [64, 512]), (10**6, [64, 256])],
)
def test_a_wider_graph_has_shorter_tiles(width, sizes):
    assert tiles.cuda_tile_sizes(width) == sizes


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"offsets": {64: 3e-5}}, "differ from the CPU's by 3.0e-05"),
        ({"offsets": {4096: 3e-5}}, "differ from the CPU's by 3.0e-05"),
        ({"offsets": {512: np.nan}}, "differ from the CPU's by nan"),
        ({"error": "Failed to allocate memory for requested buffer"}, "out of memory"),
    ],
)
def test_a_failed_trial_is_a_warning_under_auto_and_an_error_under_cuda(card, logged, fault, cause):
    vars(card).update(fault)
    model = card.load()
    assert_right(model, 5000)
    assert (model.session.provider, card.tiles) == (CPU, [])
    with pytest.raises(HdenetError, match=f"CUDA was asked for but does not work: .*{cause}"):
        card.load("cuda")
    (warning,) = logged
    assert cause in warning


def test_batches_that_fail_later_are_answered_by_the_cpu_which_then_keeps_them(card, logged):
    model = card.load()
    card.error = "CUDA failure 700: an illegal memory access was encountered ; GPU=0 ; file=a.cc"
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(assert_right, [model] * 8, [1000] * 8))
    card.error = None
    assert_right(model, 1000)
    assert (model.session.provider, card.tiles) == (CPU, [])
    (warning,) = logged
    assert warning.endswith("CPU: CUDA failure 700: an illegal memory access was encountered")


@pytest.mark.parametrize(
    ("change", "provider", "fallback"),
    [({}, CUDA, 0), ({"seconds": 1}, CPU, 0), ({"error": "out of memory"}, CPU, 1)],
)
def test_only_a_failure_counts_as_a_fallback(card, logged, change, provider, fallback):
    vars(card).update(change)
    with TestClient(create_app(model=DEMO)) as client:
        assert client.post("/predict", json=[PENGUIN] * 300).status_code == 200
        metrics = client.get("/metrics").text
    assert f'provider="{provider}"' in metrics
    assert f'hdenet_cpu_fallback{{model="penguins"}} {fallback}.0' in metrics
    assert len(logged) == fallback


def test_with_no_card_auto_is_silent_and_tries_nothing(card, logged, monkeypatch):
    monkeypatch.setattr(nvidia, "find_gpu", lambda: NO_CARD)
    model = CompiledModel.open(DEMO)
    assert (model.session.provider, model.session.fallback) == (CPU, None)
    assert (card.tiles, logged) == ([], [])


def test_an_unknown_device_is_refused():
    with pytest.raises(HdenetError, match="must be auto, cpu or cuda, not 'gpu'"):
        CompiledModel.open(DEMO, "gpu")
    with pytest.raises(HdenetError, match="must be auto, cpu or cuda, not 'gpu'"):
        hardware.choose_device("gpu")


@pytest.mark.parametrize("has_device_file", [False, True])
def test_with_no_driver_only_nvidias_own_device_file_shows_a_card(
    monkeypatch, tmp_path, has_device_file
):
    monkeypatch.setattr(nvidia, "_DRIVER_LIBRARY", str(tmp_path / "libcuda.so.1"))
    monkeypatch.setattr(nvidia, "_DEVICE_FILE", tmp_path if has_device_file else tmp_path / "none")
    found = nvidia.find_gpu.__wrapped__()
    assert found.reason.startswith("no NVIDIA driver was found")
    assert found.has_card == has_device_file


@pytest.fixture
def torch_card(monkeypatch):
    """torch finds a card. Its trial is the CPU's, passed through the list's one function."""
    on_cpu, outcome = hardware._trial_gradient("cpu"), [lambda gradient: gradient]

    def is_available():
        warnings.warn("sm_100 is not compatible with this PyTorch installation", stacklevel=1)
        return True

    monkeypatch.setattr(nvidia, "find_gpu", lambda: H100)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    monkeypatch.setattr(
        hardware, "_trial_gradient", lambda where: on_cpu if where == "cpu" else outcome[0](on_cpu)
    )
    return outcome


def no_kernel(_):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor")


def test_training_takes_a_card_that_passes_its_trial(torch_card, logged):
    assert [hardware.choose_device(d) for d in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    assert logged == []


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [(no_kernel, "torch has no kernels for the H100"), (torch.zeros_like, "differs from the CPU")],
)
def test_training_leaves_a_card_that_fails_its_trial(torch_card, logged, outcome, cause):
    torch_card[0] = outcome
    assert hardware.choose_device("auto") == "cpu"
    with pytest.raises(HdenetError, match=f"CUDA was asked for.*{cause}"):
        hardware.choose_device("cuda")
    (warning,) = logged
    assert cause in warning


@pytest.mark.parametrize(
    ("gpu", "built_for", "causes"),
    [
        (NO_CARD, "13.0", []),
        (H100, None, ["this build of torch has no CUDA support"]),
        (nvidia.Gpu("H100", (9, 0), (12, 4)), "13.0", ["upgrade it to 580 or later"]),
    ],
)
def test_training_on_the_cpu_warns_once_and_only_beside_a_card(
    monkeypatch, logged, tmp_path, gpu, built_for, causes
):
    monkeypatch.setattr(nvidia, "find_gpu", lambda: gpu)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    _, result = train(planted(200), tmp_path, "y", quick=True)
    assert result.code == 0, result.err
    assert "Training on cpu" in result.err
    assert all(map(str.endswith, logged, causes))
    assert len(logged) == len(causes)
