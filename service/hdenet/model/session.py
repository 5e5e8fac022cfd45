"""Running a graph in tiles, on one provider."""

import functools
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from hdenet.model.inputs import Inputs
from hdenet.model.providers import CPU, CUDA, open_session

OUTPUT = "output"

# On a CPU a tile's activations stay in cache. On both, tiles bound the memory arena.
_CPU_TILE_CELLS, _CPU_TILE_ROWS, _CUDA_TILE_ROWS = 18_000, (64, 384), 2048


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


@functools.cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, "tile")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads
