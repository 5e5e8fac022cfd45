"""Running a graph on one provider, in tiles of rows that bound its memory."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from hdenet.columns.base import Inputs
from hdenet.model.providers import CPU, CUDA, OUTPUT, open_session

Outputs = NDArray[np.float32]

_CPU_TILE_CELLS, _CPU_TILE_ROWS = 28_000, (64, 384)  # a tile's activations stay in cache
_CUDA_TILE_CELLS, _CUDA_TILE_ROWS = 2**19, (256, 4096)
_SMALLEST_CUDA_TILE = 64
_SLAB_TILES = 6


class CpuTiles:
    def __init__(self, data: bytes, n_threads: int) -> None:
        self._session = open_session(data, CPU)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.width: int = sum(node.shape[1] for node in self._session.get_inputs())
        self._tile_rows = int(np.clip(_CPU_TILE_CELLS // self.width // 16 * 16, *_CPU_TILE_ROWS))
        # Cores take whole tiles. onnxruntime's own threads would be woken for every one-row call.
        self._n_threads = n_threads

    def run(self, inputs: Inputs, n_rows: int) -> Outputs:
        if n_rows <= self._tile_rows:
            output: Outputs = self._session.run([OUTPUT], inputs)[0]
            return output
        n_parts = min(self._n_threads, math.ceil(n_rows / self._tile_rows))
        each = _pool(self._n_threads).map if n_parts > 1 else map
        parts = each(self._run_part, _split(inputs, math.ceil(n_rows / n_parts)))
        return np.concatenate([output for outputs in parts for output in outputs])

    def run_made(self, make: Callable[[slice], Inputs], n_rows: int) -> Outputs:
        """A core makes a few tiles' inputs and runs them, while they are still in its cache."""
        size = _SLAB_TILES * self._tile_rows
        each = _pool(self._n_threads).map if self._n_threads > 1 else map
        parts = each(lambda i: self._run_part(make(slice(i, i + size))), range(0, n_rows, size))
        return np.concatenate([output for outputs in parts for output in outputs])

    def _run_part(self, inputs: Inputs) -> list[Outputs]:
        n_rows = _n_rows(inputs)
        size = math.ceil(n_rows / math.ceil(n_rows / self._tile_rows))
        return [self._session.run([OUTPUT], tile)[0] for tile in _split(inputs, size)]


class CudaTiles:
    """Tiles are padded to a few sizes, and each size has its own session.

    A convolution remembers cuDNN's plan for its last shape only, so one session would plan anew
    whenever a small batch followed a large one.
    """

    def __init__(self, data: bytes, width: int) -> None:
        self.sizes = cuda_tile_sizes(width)
        self._sessions = {size: open_session(data, CUDA) for size in self.sizes}

    def run(self, inputs: Inputs) -> Outputs:
        return np.concatenate([self._run_tile(tile) for tile in _split(inputs, self.sizes[-1])])

    def _run_tile(self, inputs: Inputs) -> Outputs:
        """One copy to the device for each input, and one back."""
        n_rows = _n_rows(inputs)
        size = next(size for size in self.sizes if size >= n_rows)
        # The last row is repeated, since zeros need not be a valid value of every input.
        rows = np.arange(size)
        padded = {name: array.take(rows, axis=0, mode="clip") for name, array in inputs.items()}
        session = self._sessions[size]
        binding = session.io_binding()
        for name, array in padded.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output(OUTPUT, "cpu")
        session.run_with_iobinding(binding)
        output: Outputs = binding.copy_outputs_to_cpu()[0]
        return output[:n_rows]


def cuda_tile_sizes(width: int) -> list[int]:
    """In rows, rising, for a graph whose inputs have `width` cells in a row."""
    fitting = int(np.clip(_CUDA_TILE_CELLS // width, *_CUDA_TILE_ROWS))
    largest = 1 << (fitting.bit_length() - 1)
    return sorted({_SMALLEST_CUDA_TILE, max(_SMALLEST_CUDA_TILE, largest // 8), largest})


def _n_rows(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


def _split(inputs: Inputs, size: int) -> Iterator[Inputs]:
    for start in range(0, _n_rows(inputs), size):
        yield {name: array[start : start + size] for name, array in inputs.items()}


@functools.cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, "tile")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads
