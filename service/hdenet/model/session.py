"""Running a graph in onnxruntime, on one provider."""

import contextlib
import functools
import importlib.util
import io
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hdenet.errors import HdenetError
from hdenet.model import file
from hdenet.model.inputs import Inputs

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime as ort

Device = Literal["auto", "cpu", "cuda"]
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
OUTPUT = "output"

# On a CPU a tile's activations stay in cache. On both, tiles bound the memory arena.
_CPU_TILE_CELLS, _CPU_TILE_ROWS, _CUDA_TILE_ROWS = 18_000, (64, 384), 2048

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


class Session:
    def __init__(self, data: bytes, provider: str, n_threads: int) -> None:
        self._session = open_session(data, provider)
        self.provider = provider
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        width = sum(node.shape[1] for node in self._session.get_inputs())
        cpu_rows = int(np.clip(_CPU_TILE_CELLS // width // 16 * 16, *_CPU_TILE_ROWS))
        self._tile_rows = cpu_rows if provider == CPU else _CUDA_TILE_ROWS
        # Cores take whole tiles. onnxruntime's own threads would be woken for every one-row call.
        self._n_threads = n_threads if provider == CPU else 1

    def run(self, inputs: Inputs, n_rows: int) -> NDArray[np.float32]:
        if n_rows <= self._tile_rows:
            return self._run_tile(inputs)
        n_parts = min(self._n_threads, math.ceil(n_rows / self._tile_rows))
        each = _pool(self._n_threads).map if n_parts > 1 else map
        parts = each(self._run_tiles, _split(inputs, n_parts))
        return np.concatenate([output for outputs in parts for output in outputs])

    def _run_tiles(self, inputs: Inputs) -> list[NDArray[np.float32]]:
        n_tiles = math.ceil(_n_rows(inputs) / self._tile_rows)
        return list(map(self._run_tile, _split(inputs, n_tiles)))

    def _run_tile(self, inputs: Inputs) -> NDArray[np.float32]:
        if self.provider == CUDA:
            return self._run_bound(inputs)
        output: NDArray[np.float32] = self._session.run([OUTPUT], inputs)[0]
        return output

    def _run_bound(self, inputs: Inputs) -> NDArray[np.float32]:
        """One copy to the device for each input, and one back.

        Every tile is padded to one size, since cuDNN plans anew whenever a shape changes.
        """
        n_rows, binding = _n_rows(inputs), self._session.io_binding()
        spare = (0, self._tile_rows - n_rows), (0, 0)
        padded = {name: np.pad(array, spare) for name, array in inputs.items()}
        for name, array in padded.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output(OUTPUT, "cpu")
        self._session.run_with_iobinding(binding)
        output: NDArray[np.float32] = binding.copy_outputs_to_cpu()[0]
        return output[:n_rows]


def _n_rows(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


def _split(inputs: Inputs, n_parts: int) -> Iterator[Inputs]:
    n_rows = _n_rows(inputs)
    size = math.ceil(n_rows / n_parts)
    for start in range(0, n_rows, size):
        yield {name: array[start : start + size] for name, array in inputs.items()}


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
            trial.run([OUTPUT], zeros)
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


@functools.cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, "tile")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads
