"""`hdenet devices`"""

import argparse
import json
import tempfile
import timeit
from pathlib import Path

from hdenet.cells.arrays import Floats
from hdenet.cli.display import aligned
from hdenet.cli.options import add_model
from hdenet.errors import HdenetError, listing
from hdenet.model import file
from hdenet.model.compiled import CompiledModel
from hdenet.model.examples import background
from hdenet.model.nvidia import has_card
from hdenet.model.providers import CUDA, OUTPUT, open_session, session_options
from hdenet.model.trial import TOLERANCE, difference

_BATCH_SIZES = [1, 4, 16, 64, 256, 1024, 4096, 16_384]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)


def run(options: argparse.Namespace) -> None:
    data = file.read(options.model)
    cpu = CompiledModel(data, "cpu")
    rows = background(cpu.schema, _BATCH_SIZES[-1])
    times = {"cpu": _microseconds(cpu, rows)}
    try:
        gpu = CompiledModel(data, "cuda")
    except HdenetError as error:
        print(_table(times))
        if has_card():
            raise
        print(f"Use --device cpu. {error}.")
        return

    placed = placement(data, CUDA, cpu, rows)
    strays = [name for name, provider in placed.items() if provider != CUDA]
    print(f"Placement: {len(placed) - len(strays)} of {len(placed)} nodes run on CUDA.")
    inputs = cpu.inputs(rows)
    found = difference(gpu.session.run(inputs, len(rows)), cpu.session.run(inputs, len(rows)))
    print(f"Parity: CUDA differs from the CPU by at most {found:.1e}.")
    times["cuda"] = _microseconds(gpu, rows)
    print(_table(times))
    print(advice(times["cpu"], times["cuda"]))
    if strays:
        raise HdenetError(f"these nodes fell back to the CPU: {listing(strays)}")
    if not found <= TOLERANCE:
        raise HdenetError(f"CUDA and the CPU differ by more than {TOLERANCE:g}")


def placement(data: bytes, provider: str, model: CompiledModel, rows: Floats) -> dict[str, str]:
    """Where each node really ran, from onnxruntime's profile."""
    with tempfile.TemporaryDirectory() as folder:
        options = session_options()
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(folder) / "profile")
        session = open_session(data, provider, options)
        session.run([OUTPUT], model.inputs(rows[:2]))
        events = json.loads(Path(session.end_profiling()).read_text())
    return {e["name"]: e["args"]["provider"] for e in events if "provider" in e.get("args", {})}


def advice(cpu: list[float], cuda: list[float]) -> str:
    losses = [
        i for i, (on_cpu, on_gpu) in enumerate(zip(cpu, cuda, strict=True)) if on_gpu >= on_cpu
    ]
    if not losses:
        return "Use --device cuda: it is faster at every batch size."
    if losses[-1] == len(_BATCH_SIZES) - 1:
        return "Use --device cpu: CUDA is no faster, even on the largest batch."
    size = _BATCH_SIZES[losses[-1] + 1]
    return f"Use --device auto: CUDA wins from batches of {size} rows, and the CPU below that."


def _microseconds(model: CompiledModel, rows: Floats) -> list[float]:
    def best(batch: Floats) -> float:
        return 1e6 * min(timeit.repeat(lambda: model.predict(batch), number=1, repeat=7))

    return [best(rows[:size]) for size in _BATCH_SIZES]


def _table(times: dict[str, list[float]]) -> str:
    rows = zip(
        _BATCH_SIZES, *([f"{t:.0f}" for t in column] for column in times.values()), strict=True
    )
    return aligned([["rows", *(f"{device} µs" for device in times)], *rows])
