"""What NVIDIA's driver says of this machine's card, and what a CUDA error means."""

import ctypes
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from hdenet.errors import shorten

_DRIVER_LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
# Only NVIDIA's kernel module makes this file. WSL's /dev/dxg is there for any maker's card.
_DEVICE_FILE = Path("/dev/nvidiactl")
_NO_DEVICE, _MISMATCHES = 100, (803, 804)  # results of cuInit
_CAPABILITY_ATTRIBUTES = 75, 76  # major and minor
_OLDEST_CARDS = {13: (7, 5)}  # the compute capability that each major version of CUDA needs
_OLDEST_DRIVERS = {12: 525, 13: 580}
_OUT_OF_MEMORY = re.compile("out of memory|failed to allocate|alloc(ation)?_failed", re.IGNORECASE)
_NO_KERNEL = re.compile("no kernel image|arch_mismatch", re.IGNORECASE)
_LIBRARY_FAILURE = re.compile(r"(?:CU[A-Z_]+ failure|CUDA error)[^;\n]*")


@dataclass(frozen=True)
class Gpu:
    """The first visible card, which is the one that onnxruntime and torch take."""

    name: str
    capability: tuple[int, int]
    cuda_version: tuple[int, int]
    """The newest that the driver supports."""

    def __str__(self) -> str:
        return f"the {self.name} (compute capability {self.capability[0]}.{self.capability[1]})"


@dataclass(frozen=True)
class NoGpu:
    reason: str
    has_card: bool
    """There is a card, which the driver cannot reach."""


@functools.cache
def find_gpu() -> Gpu | NoGpu:
    try:
        driver = ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        reason = f"no NVIDIA driver was found ({_DRIVER_LIBRARY} does not load)"
        return NoGpu(reason, _DEVICE_FILE.exists())
    code = driver.cuInit(0)
    if code == _NO_DEVICE:
        hidden = "; check CUDA_VISIBLE_DEVICES" if "CUDA_VISIBLE_DEVICES" in os.environ else ""
        return NoGpu(f"the NVIDIA driver finds no card{hidden}", has_card=False)
    if code in _MISMATCHES:
        reason = "the NVIDIA driver's library does not match its kernel module"
        return NoGpu(f"{reason}; reboot, or reinstall the driver", has_card=True)
    if code:
        return NoGpu(f"the NVIDIA driver does not start (CUDA error {code})", _DEVICE_FILE.exists())

    device, version, major, minor = (ctypes.c_int() for _ in range(4))
    name = ctypes.create_string_buffer(256)
    driver.cuDriverGetVersion(ctypes.byref(version))
    driver.cuDeviceGet(ctypes.byref(device), 0)
    driver.cuDeviceGetName(name, len(name), device)
    for part, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(part), attribute, device)
    cuda_version = version.value // 1000, version.value % 1000 // 10
    return Gpu(name.value.decode(errors="replace"), (major.value, minor.value), cuda_version)


def has_card() -> bool:
    gpu = find_gpu()
    return isinstance(gpu, Gpu) or gpu.has_card


def obstacle(package: str, cuda_version: str | None) -> str | None:
    """Why a package built for this version of CUDA, or for none, cannot run here."""
    gpu = find_gpu()
    if isinstance(gpu, NoGpu):
        return gpu.reason
    if not cuda_version:
        return f"this build of {package} has no CUDA support"
    needed = int(cuda_version.partition(".")[0])
    if gpu.capability < _OLDEST_CARDS.get(needed, (0, 0)):  # first, as no driver would help
        return f"{gpu} is too old for this build of {package}, which uses CUDA {needed}"
    if gpu.cuda_version[0] < needed:
        release = f" to {_OLDEST_DRIVERS[needed]} or later" if needed in _OLDEST_DRIVERS else ""
        return (
            f"the NVIDIA driver is too old: it supports CUDA {'.'.join(map(str, gpu.cuda_version))}"
            f" and {package} needs {needed}; upgrade it{release}"
        )
    return None


def cause(package: str, error: Exception) -> str:
    """One line for an error that may hold pages of C++ signatures and paths."""
    text, gpu = str(error).strip(), find_gpu()
    if _OUT_OF_MEMORY.search(text):
        return "the GPU is out of memory"
    if _NO_KERNEL.search(text) and isinstance(gpu, Gpu):
        return f"this build of {package} has no kernels for {gpu}"
    failure = _LIBRARY_FAILURE.search(text)
    line = failure[0] if failure else text.partition("\n")[0].rpartition("Status Message: ")[2]
    return shorten(line.strip() or type(error).__name__, 200)
