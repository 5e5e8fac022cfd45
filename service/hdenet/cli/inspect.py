"""`hdenet inspect`"""

import argparse
import json

from hdenet.cli.display import column_table, count, target_summary, validation_summary
from hdenet.cli.options import add_model
from hdenet.model.compiled import CompiledModel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--json", action="store_true", help="print all of it as JSON")


def run(options: argparse.Namespace) -> None:
    model = CompiledModel.open(options.model, "cpu")
    if options.json:
        print(json.dumps(model.describe(), indent=2))
        return
    card = model.card
    print(f"{options.model}: version {model.version}, format {model.format}")
    print(f"Preset {card.preset}, seed {card.seed}, {count(card.n_rows, 'row')}.")
    print(target_summary(card.table.target))
    print("Columns:")
    print(column_table(card.table.columns, card.left_out))
    print(validation_summary(card))
