"""`hdenet predict`"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from hdenet.atomic import replacing
from hdenet.cli.options import add_data, add_device, add_interval, add_model, add_threshold
from hdenet.cli.streaming import scored_chunks
from hdenet.errors import HdenetError
from hdenet.model.compiled import CompiledModel
from hdenet.model.extras import Extras
from hdenet.tables.results import result_table
from hdenet.tables.writing import as_arrow, writer_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add = parser.add_argument
    add(
        "--out", metavar="FILE", type=Path, help=".csv, .parquet or .jsonl (default: CSV on stdout)"
    )
    add("--keep", metavar="COL", action="append", default=[], help="copy a column; repeat for more")
    add("--explain", action="store_true", help="add each column's contribution")
    add_interval(parser, "to add as the columns low and high")
    add_threshold(parser)
    add("--strict", action="store_true", help="refuse the values that would get a warning")
    add(
        "--on-error",
        choices=["stop", "row"],
        default="stop",
        help="row: score the good rows, and give each bad one its error (default: stop)",
    )
    add_device(parser)


def run(options: argparse.Namespace) -> None:
    write = writer_for(options.out)
    tables = _tables(CompiledModel.open(options.model, options.device), options)
    if options.out is None:
        write(tables, sys.stdout.buffer)
        return
    for source in (Path(options.data), options.model):
        if source.is_file() and options.out.is_file() and options.out.samefile(source):
            raise HdenetError(f"--out would overwrite the input {source}; name another file")
    with replacing(options.out) as file:
        write(tables, file)


def _tables(model: CompiledModel, options: argparse.Namespace) -> Iterator[pa.Table]:
    keep = list(dict.fromkeys(options.keep))
    keep_going = options.on_error == "row"
    extras = Extras(options.explain, options.interval, options.threshold)
    chunks = scored_chunks(model, options, keep, extras, keep_going=keep_going)
    for chunk, predictions in chunks:
        kept = dict(zip(keep, map(as_arrow, chunk.select(keep)), strict=True))
        yield result_table(predictions, with_errors=keep_going, describe=chunk.describe, kept=kept)
