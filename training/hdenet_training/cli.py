"""`hdenet train`: its options, and the checks that need no table."""

import argparse
from pathlib import Path
from typing import get_args

from hdenet.atomic import check_writable
from hdenet.cli.options import add_data, add_device
from hdenet.errors import HdenetError
from hdenet.model.targets import LossName, Task
from hdenet_training.data.options import MAX_CLASSES
from hdenet_training.extra import missing_extra
from hdenet_training.recipes import SEARCH_SECONDS, Preset, RoutingKind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument
    add("--target", metavar="COL", required=True, help="the column to predict")
    add("--out", metavar="NAME.onnx", type=Path, required=True, help="the model file to write")
    add("--force", action="store_true", help="replace the model file and the report if they exist")
    add("--report", metavar="FILE.html", type=Path, help="also write a page about the model")

    add = parser.add_argument_group("columns").add_argument
    for name, meaning in {
        "categorical": "read this column as categories",
        "numerical": "read this column as numbers",
        "text": "learn from this column's words",
        "ignore": "leave this column out",
    }.items():
        add(f"--{name}", metavar="COL", action="append", default=[], help=meaning)
    add("--split", metavar="COL", help="says train, val or test for each row")
    add("--group", metavar="COL", help="rows of one group stay on one side of every split")
    add("--time", metavar="COL", help="validate on the latest rows, then fit on all")
    add("--timezone", metavar="ZONE", help="for hours and weekdays (default: each column's own)")
    add("--weight", metavar="COL", help="each row's weight")

    add = parser.add_argument_group("target").add_argument
    add("--task", choices=get_args(Task), help="default: inferred from the target")
    add("--positive", metavar="LABEL", help="of two classes (default: the rarer)")
    add("--threshold", metavar="P", type=float, help="the positive class's cut (default: 0.5)")
    add("--loss", choices=["auto", *get_args(LossName)], default="auto", help="of a regression")
    add("--exposure", metavar="COL", help="make the prediction proportional to this column")
    for way, move in (("increasing", "falls"), ("decreasing", "rises")):
        meaning = f"the value, or the positive class's probability, never {move} as it grows"
        add(f"--{way}", metavar="COL", action="append", default=[], help=meaning)
    add("--max-classes", metavar="N", type=int, default=MAX_CLASSES, help="default: %(default)s")

    add = parser.add_argument_group("fitting").add_argument
    add("--preset", choices=get_args(Preset), default="default")
    add("--routing", choices=get_args(RoutingKind), action="append", help="replaces the preset's")
    add("--seed", metavar="N", type=int, default=0)
    add(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        help=f"default: none; best: {SEARCH_SECONDS:g}",
    )
    add_device(parser)


def run(options: argparse.Namespace) -> None:
    if message := missing_extra():
        raise HdenetError(message)
    if not 0 <= options.seed < 2**32:
        raise HdenetError(f"--seed must lie between 0 and {2**32 - 1}")
    if options.time_limit is not None and not options.time_limit > 0:
        raise HdenetError("--time-limit must be more than 0")
    outputs = [path for path in (options.out, options.report) if path]
    if len({path.resolve() for path in [*outputs, Path(options.data)]}) <= len(outputs):
        raise HdenetError("the table, --out and --report must be different files")
    for path in outputs:
        check_writable(path)
        if path.is_file() and not options.force:
            raise HdenetError(f"{path} exists; pass --force to replace it")
    from hdenet_training.command import train_file

    train_file(options)
