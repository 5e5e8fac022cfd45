"""Options that several commands share."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from hdenet.cells.notation import DateOrder, DecimalMark, Notation
from hdenet.model.providers import Device
from hdenet.tables.chunk import MAX_COLUMNS, ReadOptions


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a file made by `hdenet train`")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=get_args(Device), default="auto")


def add_interval(parser: argparse.ArgumentParser, use: str) -> None:
    meaning = f"the level, from 0.5 to 0.99, of an interval {use}"
    parser.add_argument("--interval", metavar="LEVEL", type=float, help=meaning)


def add_threshold(parser: argparse.ArgumentParser) -> None:
    meaning = "the positive class's cut (default: the model's own)"
    parser.add_argument("--threshold", metavar="P", type=float, help=meaning)


def add_data(parser: argparse.ArgumentParser, name: str = "DATA") -> None:
    parser.add_argument(
        "data", metavar=name, help="CSV, TSV, xlsx, Parquet, JSON or JSON Lines; - for stdin"
    )
    add = parser.add_argument_group("reading the table").add_argument
    add("--na", metavar="TOKEN", action="append", default=[], help="also means missing")
    add("--encoding", help="default: UTF-8, UTF-16 or Windows-1252, whichever it is")
    add(
        "--decimal", choices=get_args(DecimalMark), metavar="MARK", help=". or , in 1,234 and 1.234"
    )
    add("--date-order", choices=get_args(DateOrder), help="the order in 01/02/2024")
    add("--sheet", metavar="NAME", help="default: the sheet that has the columns")
    add("--max-columns", metavar="N", type=int, default=MAX_COLUMNS, help="default: %(default)s")


def read_options(
    options: argparse.Namespace, expected: Sequence[str], *, all_columns: bool = False
) -> ReadOptions:
    tokens = frozenset(token.strip() for token in options.na)
    notation = Notation(options.decimal, options.date_order, na_tokens=tokens)
    return ReadOptions(
        expected, notation, options.encoding, options.sheet, options.max_columns, all_columns
    )
