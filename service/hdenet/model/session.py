"""Sending each batch to the CPU or to CUDA, and falling back when CUDA fails."""

import logging
import threading
from collections.abc import Callable

import numpy as np

from hdenet.columns.base import Inputs
from hdenet.errors import HdenetError, InternalError
from hdenet.model import nvidia, trial
from hdenet.model.providers import CPU, CUDA, Device, check_device, cuda_cause, cuda_obstacle
from hdenet.model.tiles import CpuTiles, CudaTiles, Outputs

_CUDA_SLAB_ROWS = 16_384

_log = logging.getLogger("hdenet")


class Session:
    """A graph on the CPU, until `use` says otherwise."""

    def __init__(self, data: bytes, n_threads: int) -> None:
        self.data = data
        self._cpu = CpuTiles(data, n_threads)
        self._cuda: CudaTiles | None = None
        self._cuda_wins = [False, True]  # by number of rows; the last holds for any more
        self._needs_cuda = False
        self._falling_back = threading.Lock()
        self.metadata = self._cpu.metadata
        self.fallback: str | None = None
        """Why `auto` gave up an NVIDIA card. None where the CPU was merely faster."""

    @property
    def provider(self) -> str:
        """CUDA if batches of any size go to it."""
        return CPU if self._cuda is None else CUDA

    def use(self, device: Device, made_up: Callable[[int], Inputs]) -> None:
        """Try CUDA where the device allows it. `made_up` gives the inputs for so many rows."""
        check_device(device)
        if device == "cpu" or (device == "auto" and not nvidia.has_card()):
            return
        self._needs_cuda = device == "cuda"
        if reason := cuda_obstacle() or self._try_cuda(made_up):
            if self._needs_cuda:
                raise HdenetError(f"CUDA was asked for but does not work: {reason}")
            self._fall_back(reason)

    def run(self, inputs: Inputs, n_rows: int) -> Outputs:
        cuda = self._cuda
        if cuda is not None and self._cuda_wins[min(n_rows, len(self._cuda_wins) - 1)]:
            try:
                return cuda.run(inputs)
            except Exception as error:  # onnxruntime's errors share no base class
                if self._needs_cuda:
                    raise InternalError(f"CUDA failed: {cuda_cause(error)}") from None
                self._fall_back(cuda_cause(error))
        return self._cpu.run(inputs, n_rows)

    def run_made(self, make: Callable[[slice], Inputs], n_rows: int) -> Outputs:
        """For many rows, whose inputs are made as they are needed."""
        if self._cuda is None:
            return self._cpu.run_made(make, n_rows)
        slabs = ((i, min(_CUDA_SLAB_ROWS, n_rows - i)) for i in range(0, n_rows, _CUDA_SLAB_ROWS))
        return np.concatenate([self.run(make(slice(i, i + size)), size) for i, size in slabs])

    def _try_cuda(self, made_up: Callable[[int], Inputs]) -> str | None:
        """Take CUDA into use, or say why not."""
        try:
            cuda = CudaTiles(self.data, self._cpu.width)
            inputs = made_up(cuda.sizes[-1])
            trial.check_parity(self._cpu, cuda, inputs)
            if not self._needs_cuda:
                self._cuda_wins = trial.measure(self._cpu, cuda, inputs)
        except Exception as error:
            return cuda_cause(error)
        self._cuda = cuda if any(self._cuda_wins) else None
        return None

    def _fall_back(self, reason: str) -> None:
        """For good: most CUDA errors spoil every later call in the process."""
        with self._falling_back:  # batches on other threads fail at the same moment
            if self.fallback is None:
                self._cuda, self.fallback = None, reason
                _log.warning("falling back from CUDA to the CPU: %s", reason)
