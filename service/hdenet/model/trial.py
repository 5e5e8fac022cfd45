"""Trying a model on CUDA as it loads: whether it agrees with the CPU, and when it is faster."""

import functools
import timeit
from collections.abc import Callable, Mapping

import numpy as np

from hdenet.columns.base import Inputs
from hdenet.errors import HdenetError
from hdenet.model.tiles import CpuTiles, CudaTiles, Outputs

TOLERANCE = 1e-5
_MOST_RUNS, _ENOUGH_SECONDS = 5, 0.02


def check_parity(cpu: CpuTiles, cuda: CudaTiles, inputs: Inputs) -> None:
    """At every size of tile, since cuDNN may choose other kernels for each."""
    expected = cpu.run(inputs, cuda.sizes[-1])
    for size in cuda.sizes:
        found = difference(cuda.run(_first(inputs, size)), expected[:size])
        if not found <= TOLERANCE:
            raise HdenetError(
                f"the model's outputs on CUDA differ from the CPU's by {found:.1e}, "
                f"over the limit of {TOLERANCE:g}"
            )


def difference(actual: Outputs, expected: Outputs) -> float:
    """The largest in probability, or relative to the target's spread or value."""
    with np.errstate(all="ignore"):  # a faulty device may answer anything
        return float((np.abs(actual - expected) / np.maximum(1, np.abs(expected))).max())


def measure(cpu: CpuTiles, cuda: CudaTiles, inputs: Inputs) -> list[bool]:
    """Whether CUDA is faster, for each number of rows from 0 to its largest tile."""
    batches = {size: _first(inputs, size) for size in (1, *cuda.sizes)}
    on_cpu = {n: _seconds(functools.partial(cpu.run, batch, n)) for n, batch in batches.items()}
    on_cuda = {n: _seconds(functools.partial(cuda.run, batches[n])) for n in cuda.sizes}
    return cuda_wins(on_cpu, on_cuda)


def cuda_wins(on_cpu: Mapping[int, float], on_cuda: Mapping[int, float]) -> list[bool]:
    """From seconds by rows. The CPU's time grows with each row; CUDA's is that of a whole tile."""
    n_rows = np.arange(max(on_cuda) + 1)
    cpu_seconds = np.interp(n_rows, list(on_cpu), list(on_cpu.values()))
    cuda_seconds = np.take(list(on_cuda.values()), np.searchsorted(list(on_cuda), n_rows))
    wins: list[bool] = ((cuda_seconds < cpu_seconds) & (n_rows > 0)).tolist()
    return wins


def _seconds(run: Callable[[], object]) -> float:
    """The best of a few runs, and of only two where they are slow."""
    times = timeit.repeat(run, number=1, repeat=2)
    while len(times) < _MOST_RUNS and sum(times) < _ENOUGH_SECONDS:
        times.append(timeit.timeit(run, number=1))
    return min(times)


def _first(inputs: Inputs, n_rows: int) -> Inputs:
    return {name: array[:n_rows] for name, array in inputs.items()}
