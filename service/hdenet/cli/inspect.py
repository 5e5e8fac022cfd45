"""`hdenet inspect`"""

import argparse
import json
from pathlib import Path

from hdenet.cli.display import (
    column_table,
    count,
    model_summary,
    target_summary,
    validation_summary,
)
from hdenet.cli.options import add_model
from hdenet.errors import HdenetError
from hdenet.model.compatibility import breaking_change
from hdenet.model.compiled import CompiledModel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--json", action="store_true", help="print all of it as JSON")
    parser.add_argument(
        "--replaces", metavar="OLD", type=Path, help="fail if it would break the callers of OLD"
    )


def run(options: argparse.Namespace) -> None:
    model = CompiledModel.open(options.model, "cpu")
    if options.replaces:
        old = CompiledModel.open(options.replaces, "cpu")
        if change := breaking_change(old.schema, model.schema):
            raise HdenetError(
                f"{options.model} would break the callers of {options.replaces}: {change}"
            )
    if options.json:
        print(json.dumps(model.describe(), indent=2))
        return
    card = model.card
    print(f"{options.model}: version {model.version}, format {model.format}")
    print(f"Preset {card.preset}, seed {card.seed}, {count(card.n_rows, 'row')}.")
    print(target_summary(card.table.target))
    if card.table.target.loss:
        print(f"Loss: {card.table.target.loss}.")
    print("Columns:")
    print(column_table(card.table.columns, card.left_out))
    if summary := model_summary(card):
        print(summary)
    print(validation_summary(card))
