"""`hdenet evaluate`"""

import argparse
import json
from dataclasses import replace

import numpy as np

from hdenet.cells.arrays import cell_of
from hdenet.cli.display import aligned, baseline_name, count, say, score_table
from hdenet.cli.options import add_data, add_device, add_model
from hdenet.cli.streaming import scored_chunks
from hdenet.errors import DataError, Problem, listing, quote
from hdenet.model.compiled import CompiledModel
from hdenet.model.labels import read_labels
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.scores import baseline_scores, confusion, margins, scores

_MOST_UNSEEN = 0.25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_device(parser)
    parser.set_defaults(strict=False)


def run(options: argparse.Namespace) -> None:
    model = CompiledModel.open(options.model, options.device)
    target = model.schema.target
    pieces, first_unseen = [], ""
    for chunk, scored in scored_chunks(model, options, [target.name]):
        tokens = chunk.notation.na_tokens | set(model.schema.na_tokens)
        with chunk.placing_errors():
            cells = chunk.select([target.name])[0]
            labels = read_labels(target, cells, replace(chunk.notation, na_tokens=tokens))
        if target.classes and not first_unseen and len(target.classes) in labels:
            row = int(np.argmax(labels == len(target.classes)))
            problem = (
                f"{quote(cell_of(cells, row))} is not among the classes {listing(target.classes)}"
            )
            first_unseen = chunk.describe(Problem(row, target.name, problem))
        pieces.append((labels, scored.outputs, scored.chosen))
    labels, outputs, chosen = map(np.concatenate, zip(*pieces, strict=True))
    known = ~np.isnan(labels)
    if not known.any():
        raise DataError("the table has no labelled rows to evaluate on")
    if not known.all():
        say(f"Skipped {count(int((~known).sum()), 'row')} with no label.")
    labels, predictions = labels[known], Predictions(target, outputs[known], chosen[known])
    if first_unseen:
        n_unseen = int((labels == len(target.classes)).sum())
        share = f"{n_unseen:,} of {count(len(labels), 'row')}"
        if n_unseen > _MOST_UNSEEN * len(labels):
            raise DataError(
                f"{first_unseen}; with {share} so, the labels must be written otherwise"
            )
        say(f"Warning: the model has no class for {share}, which count as errors; {first_unseen}")

    found, baseline = scores(predictions, labels), baseline_scores(target, labels)
    spread = margins(predictions, labels)
    matrix = confusion(predictions, labels).astype(int).tolist() if target.classes else None
    if options.json:
        result: dict[str, object] = {"n_rows": len(labels), **found, "baseline": baseline}
        result["margins"] = spread
        if matrix:
            result |= {"classes": target.classes, "confusion_matrix": matrix}
        print(json.dumps(result, indent=2))
        return
    print(f"Scores on {count(len(labels), 'row')}:")
    print(score_table({"model": found, baseline_name(target.task): baseline}, {"model": spread}))
    if matrix:
        names = list(map(label_text, target.classes))
        rows = [[name, *counts] for name, counts in zip([*names, "(other)"], matrix, strict=False)]
        print("Confusion matrix (a row for each actual class, a column for each predicted one):")
        print(aligned([["", *names], *rows]))
