"""Where fitting runs, and the settings that make it repeat exactly."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hdenet.cores import usable_cores
from hdenet.errors import HdenetError
from hdenet.model import nvidia
from hdenet.model.providers import Device, check_device

_MOST_THREADS = 8  # the matrices are small, and more threads only wait for each other


def choose_device(device: Device) -> Device:
    """`cpu` or `cuda`, after a trial: torch calls CUDA available on cards it has no kernels for."""
    check_device(device)
    if device == "cpu":
        return "cpu"
    with warnings.catch_warnings(action="ignore"):  # torch's own account runs to paragraphs
        is_available = torch.cuda.is_available()
        if device == "auto" and not is_available and not nvidia.has_card():
            return "cpu"
        failure = _trial_failure() if is_available else "torch cannot start CUDA"
    if failure is None:
        return "cuda"
    reason = nvidia.obstacle("torch", torch.version.cuda) or failure
    if device == "cuda":
        raise HdenetError(f"CUDA was asked for, but torch finds no usable GPU: {reason}")
    logging.getLogger("hdenet").warning("training on the CPU, since CUDA does not work: %s", reason)
    return "cpu"


def _trial_failure() -> str | None:
    _make_cublas_repeatable()
    try:
        agrees = torch.equal(_trial_gradient("cuda"), _trial_gradient("cpu"))
    except Exception as error:  # torch raises several unrelated types while CUDA starts
        return nvidia.cause("torch", error)
    return None if agrees else "a trial step on the GPU differs from the CPU's"


def _trial_gradient(device: str) -> torch.Tensor:
    """One layer, forward and back, on whole numbers small enough to be exact even in TF32."""
    with torch.enable_grad():
        weight = (torch.arange(256.0, device=device) % 3 - 1).view(16, 16).requires_grad_()
        (gradient,) = torch.autograd.grad((weight @ weight).relu().sum(), weight)
    return gradient.cpu()


def _make_cublas_repeatable() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # read at the first product


def working_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 for the hidden layers where the CPU has it in hardware. Weights stay float32."""
    has_bfloat16 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if has_bfloat16 else torch.float32


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch and set it up for fitting, then leave it as the caller had it."""
    n_threads, deterministic = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    on_gpu = device.type == "cuda"
    if on_gpu:
        _make_cublas_repeatable()
        torch.use_deterministic_algorithms(True)
    torch.set_num_threads(min(n_threads, usable_cores(), _MOST_THREADS))
    torch.set_flush_denormal(True)  # an unused node's moments decay into denormals, which are slow
    try:
        with torch.random.fork_rng([device] if on_gpu else []), torch.enable_grad():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(n_threads)
        if on_gpu:
            torch.use_deterministic_algorithms(deterministic)
