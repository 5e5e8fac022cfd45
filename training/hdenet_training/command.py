"""`hdenet train`: reading the table, fitting, and telling the user what happened."""

import argparse
import shlex
from contextlib import closing
from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np

from hdenet.atomic import replacing
from hdenet.cli import display
from hdenet.cli.display import count, say
from hdenet.cli.options import read_options
from hdenet.errors import quote
from hdenet.model.scores import Sweep
from hdenet.tables.reading import open_source, read_chunks, read_whole
from hdenet_training.data.dataset import Dataset, prepare
from hdenet_training.data.options import TableOptions
from hdenet_training.progress import ProgressBars

if TYPE_CHECKING:
    from hdenet_training.training import Trained

_IMBALANCED_SHARE = 0.3
_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)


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
    target, rows = trained.card.table.target, trained.validation_rows
    if target.positive is None or min(target.shares) >= _IMBALANCED_SHARE:
        return None
    probabilities = trained.validation.outputs[:, target.positive]
    sweep = Sweep.of(rows.labels == target.positive, probabilities, rows.weights)
    lines = [["threshold", "precision", "recall"]]
    for threshold in sorted({*_THRESHOLDS, target.threshold}):
        i = int(np.sum(sweep.thresholds >= threshold)) - 1
        found = (
            [f"{sweep.precision[i]:.3f}", f"{sweep.recall[i]:.3f}"] if i >= 0 else ["-", "0.000"]
        )
        lines.append([f"{threshold:g}", *found])
    label = quote(target.classes[target.positive])
    return f"Finding {label} on the validation rows, by --threshold:\n{display.aligned(lines)}"
