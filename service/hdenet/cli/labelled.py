"""Reading a labelled table, and scoring it with one model or several."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdenet.cells.arrays import Floats, cell_of, distinct, read_numbers
from hdenet.cells.categories import to_category
from hdenet.cells.notation import Notation
from hdenet.cli.display import count, say
from hdenet.cli.streaming import scored_chunks
from hdenet.errors import CellError, DataError, Problem, listing, quote
from hdenet.model.compiled import CompiledModel
from hdenet.model.extras import Extras
from hdenet.model.labels import read_labels, weight_problem
from hdenet.model.predictions import Predictions
from hdenet.tables.chunk import Chunk

_MOST_UNSEEN = 0.25


@dataclass
class Labelled:
    """The rows that have a label and a weight above 0."""

    scored: list[tuple[Predictions, Floats]]
    """For each model, its predictions and the labels as it numbers them."""
    weights: Floats
    groups: list[str | None]
    notation: Notation


def read_labelled(
    models: Sequence[tuple[CompiledModel, Extras]], options: argparse.Namespace
) -> Labelled:
    """The first model's target names the label's column."""
    (first, extras), *others = models
    target = first.schema.target
    named = [target.name, *filter(None, (options.weight, options.by))]
    also = [*named, *(name for model, _ in others for name in model.encoder.names)]
    pieces: list[list[tuple[Predictions, Floats]]] = []
    weights, groups, first_unseen = [], [], ""
    for chunk, scored in scored_chunks(first, options, also, extras):
        with chunk.placing_errors():
            (cells,) = chunk.select([target.name])
            tokens = chunk.notation.na_tokens | set(first.schema.na_tokens)
            notation = replace(chunk.notation, na_tokens=tokens)
            found = [scored, *(_score(model, chunk, asked) for model, asked in others)]
            pieces.append([(p, read_labels(p.target, cells, notation)) for p in found])
            weights.append(_weights(chunk, options.weight))
            groups += _groups(chunk, options.by, notation)
        labels = pieces[-1][0][1]
        if target.classes and not first_unseen and len(target.classes) in labels:
            row = int(np.argmax(labels == len(target.classes)))
            problem = (
                f"{quote(cell_of(cells, row))} is not among the classes {listing(target.classes)}"
            )
            first_unseen = chunk.describe(Problem(row, target.name, problem))

    whole = [
        (Predictions.joined([p for p, _ in own]), np.concatenate([labels for _, labels in own]))
        for own in zip(*pieces, strict=True)
    ]
    weight = np.concatenate(weights)
    has_label = np.all([~np.isnan(labels) for _, labels in whole], axis=0)
    if not (used := has_label & (weight > 0)).any():
        raise DataError("the table has no labelled rows to evaluate on")
    if not has_label.all():
        say(f"Skipped {count(int((~has_label).sum()), 'row')} with no label.")
    whole = [(predictions.take(used), labels[used]) for predictions, labels in whole]
    if first_unseen:
        say_unseen(int((whole[0][1] == len(target.classes)).sum()), int(used.sum()), first_unseen)
    groups = [groups[row] for row in np.flatnonzero(used)] if groups else []
    return Labelled(whole, weight[used], groups, notation)


def _score(model: CompiledModel, chunk: Chunk, extras: Extras) -> Predictions:
    encoded = model.encoder.encode(chunk.select(model.encoder.names), chunk.notation)
    return model.score(encoded, extras)


def _weights(chunk: Chunk, name: str | None) -> Floats:
    if name is None:
        return np.ones(chunk.n_rows)
    weights = read_numbers(chunk.select([name])[0], chunk.notation)
    if problem := weight_problem(weights, name):
        raise DataError.of([problem])
    return weights


def _groups(chunk: Chunk, name: str | None, notation: Notation) -> list[str | None]:
    if name is None:
        return []
    cells, indices = distinct(chunk.select([name])[0])
    try:
        names = [to_category(cell, notation) for cell in cells]
    except CellError as error:
        raise DataError.of([Problem(None, name, str(error))]) from None
    return list(map(names.__getitem__, indices.tolist()))


def say_unseen(n_unseen: int, n_rows: int, first: str) -> None:
    share = f"{n_unseen:,} of {count(n_rows, 'row')}"
    if n_unseen > _MOST_UNSEEN * n_rows:
        raise DataError(f"{first}; {share} have unknown labels, so check how they are spelt")
    say(f"Warning: the model has no class for {share}, which count as errors; {first}")
