"""Building stand-ins for NVIDIA's libraries, from `nvidia_stub.c`."""

import re
from pathlib import Path

import onnxruntime

from tests.environments import run

PROVIDER = Path(onnxruntime.__file__).parent / "capi" / "libonnxruntime_providers_cuda.so"
DRIVER, CUDNN = "libcuda.so.1", "libcudnn.so.9"
_SOURCE = Path(__file__).with_suffix(".c")


def build(folder):
    """Each library gets a folder of its own, so that a test can leave some out."""
    imported = run("nm", "--dynamic", "--undefined-only", PROVIDER)
    names = set(re.findall(r" U (_*cu\w+)", imported))
    # cuDNN is opened at run time, so its functions appear only as text.
    names |= set(re.findall(r"\bcudnn[A-Z]\w+", run("strings", PROVIDER)))
    (folder / "rest.c").write_text(
        "".join(f"__attribute__((weak)) int {name}() {{ return 0; }}\n" for name in names)
    )
    run("gcc", "-c", "-fPIC", _SOURCE, "rest.c", cwd=folder)
    libraries = {*re.findall(r"NEEDED +(libcu\S+)", run("objdump", "-p", PROVIDER)), DRIVER, CUDNN}
    for library in libraries:
        (folder / library).mkdir()
        (folder / "versions").write_text(f"{library} {{ global: *; }};")
        options = f"-Wl,-soname,{library},--version-script,versions"
        objects = "nvidia_stub.o", "rest.o"
        run("gcc", "-shared", options, "-o", f"{library}/{library}", *objects, cwd=folder)
    return {library: folder / library for library in libraries}
