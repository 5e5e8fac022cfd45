"""Where fitting runs, and the settings that make it repeat exactly."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hdenet.cores import usable_cores
from hdenet.errors import HdenetError
from hdenet.model.providers import Device

_MOST_THREADS = 8  # the matrices are small, and more threads only wait for each other


def choose_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise HdenetError("CUDA was asked for, but torch finds no usable GPU")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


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
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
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
