"""Opening a graph on one of onnxruntime's providers, and saying why CUDA's does not work."""

import contextlib
import ctypes
import functools
import io
import os
from typing import Any, Literal

from hdenet.errors import HdenetError
from hdenet.model import nvidia

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime as ort

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
OUTPUT = "output"

_CUDA_OPTIONS = {
    "use_tf32": "0",  # TF32 would move probabilities by about 1e-3
    "cudnn_conv_algo_search": "HEURISTIC",
}
_FATAL_ONLY = 4
_LIBRARIES = (
    ["cudart64_{}.dll", "cublas64_{}.dll", "cudnn64_9.dll"]
    if os.name == "nt"
    else ["libcudart.so.{}", "libcublas.so.{}", "libcurand.so.10", "libcudnn.so.9"]
)


def check_device(device: str) -> None:
    if device not in ("auto", "cpu", "cuda"):
        raise HdenetError(f"the device must be auto, cpu or cuda, not {device!r}")


def cuda_obstacle() -> str | None:
    """What rules CUDA out before any model is tried. onnxruntime lists it even with no card."""
    has_provider = CUDA in ort.get_available_providers()
    return nvidia.obstacle("onnxruntime", ort.cuda_version if has_provider else None)


def cuda_cause(error: Exception) -> str:
    """Why opening or running a graph on CUDA failed, in one line."""
    if isinstance(error, HdenetError):
        return str(error)
    if missing := _missing_libraries():
        return missing
    return nvidia.cause("onnxruntime", error)


def session_options() -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for every batch size ever seen
    options.log_severity_level = _FATAL_ONLY
    return options


def open_session(data: bytes, provider: str, options: Any = None) -> Any:
    providers = [(CUDA, _CUDA_OPTIONS) if provider == CUDA else CPU]
    options = options or session_options()
    if provider == CPU:
        _share_one_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
    else:
        _prepare_cuda()
    session = ort.InferenceSession(data, options, providers=providers, enable_fallback=False)
    if session.get_providers()[0] != provider:
        raise RuntimeError(f"onnxruntime could not start {provider}")
    return session


@functools.cache
def _share_one_arena() -> None:
    """One for each model would cost megabytes, and fragment the heap as models are replaced."""
    arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({}))


@functools.cache
def _prepare_cuda() -> None:
    # The provider writes its errors to the process's logger, whatever a session's own level.
    ort.set_default_logger_severity(_FATAL_ONLY)
    with contextlib.redirect_stdout(io.StringIO()):  # it prints what it could not load
        ort.preload_dlls()


def _missing_libraries() -> str | None:
    """Those that were preloaded from NVIDIA's wheels are found by their names alone."""
    missing = []
    for pattern in _LIBRARIES:
        name = pattern.format(ort.cuda_version.partition(".")[0])
        try:
            ctypes.CDLL(name)
        except OSError:
            missing.append(name)
    if not missing:
        return None
    return f"NVIDIA's libraries are missing ({', '.join(missing)}); install the extra `cuda`"
