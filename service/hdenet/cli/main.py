"""Choosing a command. Each is imported only when it runs."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points
from types import FrameType, ModuleType

from hdenet import __version__
from hdenet.errors import HdenetError

ENTRY_POINT_GROUP = "hdenet.commands"
_SUMMARIES = {
    "train": "fit a model on a table and compile it to one ONNX file",
    "serve": "answer predictions over HTTP",
    "predict": "score a table",
    "evaluate": "score a labelled table and report the model's quality",
    "outcomes": "score a prediction log against labels that came later",
    "inspect": "show what a model file holds",
    "devices": "check CUDA against the CPU, and say when it is faster",
}


def main(arguments: Sequence[str] | None = None) -> None:
    """A command is a module with `add_arguments(parser)` and `run(options)`."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="hdenet", description="Turn a table into a prediction service."
    )
    parser.add_argument("--version", action="version", version=f"hdenet {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _SUMMARIES.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in arguments[:1]:
            module = _load(name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    signal.signal(signal.SIGTERM, _exit)
    try:
        options.run(options)
        sys.stdout.flush()
    except HdenetError as error:
        parser.exit(2, f"hdenet: error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:  # a full disk, for one
        parser.exit(2, f"hdenet: error: {error}\n")


def _load(name: str) -> ModuleType:
    if name != "train":
        return importlib.import_module(f"hdenet.cli.{name}")
    module: ModuleType = entry_points(group=ENTRY_POINT_GROUP)[name].load()
    return module


def _exit(number: int, _: FrameType | None) -> None:
    """Unwind, so that partial and temporary files are removed."""
    sys.exit(128 + number)
