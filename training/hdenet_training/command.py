"""`hdenet train`: reading the table, fitting, and telling the user what happened."""

import argparse
import shlex
from contextlib import closing
from dataclasses import fields
from typing import TYPE_CHECKING

from hdenet.atomic import replacing
from hdenet.cli import display
from hdenet.cli.display import count, say
from hdenet.cli.options import read_options
from hdenet.errors import quote
from hdenet.tables.reading import open_source, read_chunks, read_whole
from hdenet_training.data.dataset import Dataset, prepare
from hdenet_training.data.options import TableOptions
from hdenet_training.progress import ProgressBars
from hdenet_training.thresholds import rare_class_sweep, threshold_table

if TYPE_CHECKING:
    from hdenet_training.training import Trained


def train_file(options: argparse.Namespace) -> None:
    for path in (options.out, options.report):
        if path and path.is_file():
            say(f"{path} exists, and will be replaced once training has succeeded.")
    dataset = _read(options)
    _describe(dataset)
    trained = _fit(dataset, options)
    with replacing(options.out) as file:
        file.write(trained.data)

    if summary := display.model_summary(trained.card):
        print(summary)
    print(display.validation_summary(trained.card))
    for note in trained.notes:
        say(note.for_command)
    if table := _threshold_table(trained):
        print(table)
    if options.report:
        from hdenet_training.report.page import render

        with replacing(options.report) as file:
            file.write(render(options.out.stem, dataset, trained).encode())
        print(f"Wrote the report {options.report}.")
    print(f"Wrote {options.out} ({len(trained.data) / 1e6:.1f} MB). Serve it with:")
    print(f"  hdenet serve {shlex.quote(str(options.out))}")


def _read(options: argparse.Namespace) -> Dataset:
    given = vars(options)
    wanted = TableOptions(
        **{f.name: given[f.name] for f in fields(TableOptions) if f.name in given}
    )
    with open_source(options.data) as file:
        reading = read_options(options, wanted.named_columns, all_columns=True)
        table = read_whole(read_chunks(file, reading))
    say(f"Read {count(table.n_rows, 'row')} of {count(len(table.names), 'column')}.")
    display.say_skipped(table.skipped)
    with table.placing_errors():
        return prepare(table, wanted)


def _describe(dataset: Dataset) -> None:
    schema = dataset.schema
    say(display.target_summary(schema.target))
    say(display.column_table(schema.columns, dataset.left_out))
    for note in dataset.notes:
        say(note.for_command)


def _fit(dataset: Dataset, options: argparse.Namespace) -> "Trained":
    from hdenet_training.network.hardware import choose_device
    from hdenet_training.stages import FitOptions
    from hdenet_training.training import train

    device = choose_device(options.device)
    changes = {"routings": options.routing}
    how = FitOptions(options.preset, changes, options.seed, device, options.time_limit)
    say(f"Training on {device}.")
    with closing(ProgressBars()) as bars:
        return train(dataset, how, bars.begin)


def _threshold_table(trained: "Trained") -> str | None:
    target = trained.card.table.target
    sweep = rare_class_sweep(trained.validation, trained.validation_rows)
    if sweep is None or target.positive is None:
        return None
    label, lines = quote(target.classes[target.positive]), threshold_table(sweep, target.threshold)
    return f"Finding {label} on the validation rows, by --threshold:\n{display.aligned(lines)}"
