"""`hdenet evaluate`"""

import argparse
import json
from pathlib import Path
from typing import Any

from hdenet.cli import comparing, segments
from hdenet.cli.display import aligned, baseline_name, count, score_table
from hdenet.cli.labelled import read_labelled
from hdenet.cli.options import add_data, add_device, add_interval, add_model, add_threshold
from hdenet.errors import HdenetError, quote
from hdenet.model import names
from hdenet.model.compiled import CompiledModel
from hdenet.model.extras import Extras
from hdenet.model.predictions import label_text
from hdenet.model.ranges import USUAL_LEVEL
from hdenet.model.scores import baseline_scores, confusion, margins, scores
from hdenet.model.targets import Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add = parser.add_argument
    add("--against", metavar="OLD.onnx", type=Path, help="compare with this model, row for row")
    add("--by", metavar="COL", help="also score each group of this column")
    add("--weight", metavar="COL", help="each row's weight")
    add_interval(parser, f"whose cover and width to report (default: {USUAL_LEVEL})")
    add_threshold(parser)
    add("--json", action="store_true", help="print JSON")
    add_device(parser)
    parser.set_defaults(strict=False)


def run(options: argparse.Namespace) -> None:
    model = CompiledModel.open(options.model, options.device)
    target, level = model.schema.target, options.interval
    if level is None and target.has_interval(USUAL_LEVEL):
        level = USUAL_LEVEL
    models = [(model, Extras(interval=level, threshold=options.threshold))]
    if options.against:
        old = CompiledModel.open(options.against, options.device)
        _check_comparable(target, old.schema.target, options.threshold)
        old_level = level if level and old.schema.target.has_interval(level) else None
        models.append((old, Extras(interval=old_level, threshold=options.threshold)))
    table = read_labelled(models, options)
    (predictions, labels), weights = table.scored[0], table.weights

    found = scores(predictions, labels, weights)
    result: dict[str, Any] = {"n_rows": len(labels), **found}
    result["baseline"] = baseline_scores(target, labels, weights)
    result["margins"] = margins(predictions, labels, weights)
    if level:
        result["interval"] = level
    if target.classes:
        matrix = confusion(predictions, labels, weights)
        matrix = matrix if options.weight else matrix.astype(int)
        result |= {"classes": target.classes, "confusion_matrix": matrix.tolist()}
    if options.by:
        groups = segments.group_names(table.groups, table.notation)
        result["by"] = segments.by_group(groups, predictions, labels, weights)
    if options.against:
        result["against"] = comparing.compare(table.scored[0], table.scored[1], weights)
    if options.json:
        print(json.dumps(result, indent=2))
        return

    weighted = f", weighted by {quote(options.weight)}" if options.weight else ""
    print(f"Scores on {count(len(labels), 'row')}{weighted}:")
    columns = {"model": found, baseline_name(target): result["baseline"]}
    print(score_table(columns, {"model": result["margins"]}, level))
    if target.classes:
        print("Confusion matrix (a row for each actual class, a column for each predicted one):")
        print(_matrix(target, result["confusion_matrix"]))
    if options.by:
        print(f"By group:\n{segments.summary(options.by, result['by'], predictions)}")
    if options.against:
        print("Against the old model, on the same rows:")
        print(comparing.summary(result["against"], found))


def _check_comparable(new: Target, old: Target, threshold: float | None) -> None:
    if new.task != old.task or names.squash(new.name) != names.squash(old.name):
        raise HdenetError(
            f"the models cannot be compared: one is a {new.task} of {quote(new.name)}, and the "
            f"other a {old.task} of {quote(old.name)}"
        )
    positives = {None if t.positive is None else t.classes[t.positive] for t in (new, old)}
    if threshold is not None and len(positives) > 1:
        raise HdenetError("--threshold cannot apply to both models: their positive classes differ")


def _matrix(target: Target, matrix: list[list[float]]) -> str:
    labels = list(map(label_text, target.classes))
    rows = [
        [label, *(n if isinstance(n, int) else f"{n:.6g}" for n in counts)]
        for label, counts in zip([*labels, "(other)"], matrix, strict=False)
    ]
    return aligned([["", *labels], *rows])
