"""Choosing onnxruntime's provider, and opening a graph on it."""

import contextlib
import functools
import importlib.util
import io
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hdenet.errors import HdenetError
from hdenet.model import file

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime as ort

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

_CUDA_OPTIONS = {
    "use_tf32": "0",  # TF32 would move probabilities by about 1e-3
    "cudnn_conv_algo_search": "HEURISTIC",
}
_FATAL_ONLY = 4
_DRIVER_FILES = [  # on Linux, under WSL, and on Windows
    Path("/dev/nvidiactl"),
    Path("/dev/dxg"),
    Path(os.environ.get("SYSTEMROOT", "/"), "System32", "nvcuda.dll"),
]
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(int32)": np.int32}


def choose_provider(device: Device) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise HdenetError(f"the device must be auto, cpu or cuda, not {device!r}")
    obstacle = "not asked for" if device == "cpu" else cuda_obstacle()
    if obstacle and device == "cuda":
        raise HdenetError(f"CUDA was asked for but does not work: {obstacle}")
    return CPU if obstacle else CUDA


def has_nvidia_driver() -> bool:
    return any(map(Path.exists, _DRIVER_FILES))


@functools.cache
def cuda_obstacle() -> str | None:
    """Why CUDA cannot be used, or None. onnxruntime lists it even where it cannot run."""
    if CUDA not in ort.get_available_providers():
        return "this build of onnxruntime has no CUDA provider"
    if not has_nvidia_driver():
        return "no NVIDIA device is present"
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints what it could not load
            if importlib.util.find_spec("nvidia"):
                ort.preload_dlls()
            trial = open_session(file.read(file.DEMO), CUDA)
            zeros = {
                node.name: np.zeros((1, node.shape[1]), _INPUT_TYPES[node.type])
                for node in trial.get_inputs()
            }
            trial.run(None, zeros)
    except Exception as error:  # onnxruntime's errors share no base class
        return f"{error}; NVIDIA's libraries come with the extra `cuda`"
    return None


def session_options() -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for every batch size ever seen
    options.log_severity_level = _FATAL_ONLY
    return options


@functools.cache
def _share_one_arena() -> None:
    """One for each model would cost megabytes, and fragment the heap as models are replaced."""
    arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({}))


def open_session(data: bytes, provider: str, options: Any = None) -> Any:
    providers = [(CUDA, _CUDA_OPTIONS) if provider == CUDA else CPU]
    options = options or session_options()
    if provider == CPU:
        _share_one_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
    session = ort.InferenceSession(data, options, providers=providers, enable_fallback=False)
    if session.get_providers()[0] != provider:
        raise HdenetError(f"onnxruntime could not start {provider}")
    return session
