"""Giving each text column's n-grams their coordinates, without spoiling the validation.

A column has three sets of them: a regression of the label on its n-grams alone; its share of one on
all the columns together; and the directions in which its texts differ most, which need no label.

The regressions are fitted anew for each validation fold, without that fold. Its members train on
those, so nothing that they see has met the rows that score them. The file gets their mean.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.cells.notation import PLAIN
from hdenet.columns.histograms import histogram
from hdenet.columns.ngrams import pack
from hdenet.columns.text import FIRST_COORDINATE, TextColumn
from hdenet.model.schema import Schema
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.data.splits import Indices
from hdenet_training.text import ridge
from hdenet_training.text.other_columns import OtherColumns
from hdenet_training.text.vocabulary import Matrix, Vocabulary

_N_DIRECTIONS, _DIRECTION_SPREAD, _MOST_OUTPUTS = 2, 0.5, 32
_MOST_ROWS, _MOST_CHARACTERS = 100_000, 20_000_000  # that the n-grams are learned from
_MOST_NGRAMS, _MOST_BYTES = 200_000, 12_000_000  # in a column, and in all of them
_N_TYPICAL = 16


class Learned(NamedTuple):
    dataset: Dataset
    """With the finished columns in its schema, and its rows encoded by them."""
    coordinates: Matrix
    """[n_rows, n_folds, n_columns * n_coordinates]: as each fold's members see them."""


def learn_text(dataset: Dataset, folds: Indices, seed: int) -> Learned:
    schema, rows = dataset.schema, dataset.rows
    columns = [c for c in schema.graph_columns if isinstance(c, TextColumn)]
    n_folds = int(folds.max()) + 1
    if not columns:
        return Learned(dataset, np.empty((len(rows), n_folds, 0), np.float32))
    generator = np.random.default_rng(seed)
    chosen = _sample(rows, generator)
    sample = rows[chosen]
    parts = generator.permutation(int(rows.groups.max()) + 1)[sample.groups] % ridge.N_PARTS
    targets = label_targets(schema, sample.labels)
    n_ngrams = _MOST_BYTES // len(columns) // (8 + 2 * (2 * targets.shape[1] + _N_DIRECTIONS))
    vocabularies = [Vocabulary(texts, min(n_ngrams, _MOST_NGRAMS)) for texts in sample.texts.T]
    directions = [_directions(vocabulary, generator) for vocabulary in vocabularies]
    others = OtherColumns(schema, sample.values)

    by_fold = []
    for is_trained in (folds[chosen] != fold for fold in range(n_folds)):
        given = targets, (sample.weights * is_trained).astype(np.float32), parts
        together = ridge.fit([*vocabularies, others], *given)
        alone = [ridge.fit([vocabulary], *given)[0] for vocabulary in vocabularies]
        effects = zip(alone, together, directions, strict=False)
        by_fold.append([_standardised(*each, is_trained) for each in effects])

    finished, coordinates, read, tested = {}, [], [], []
    for j, views in enumerate(zip(*by_fold, strict=True)):
        finish, texts = partial(_finished, columns[j], vocabularies[j]), rows.texts[:, j]
        seen = np.zeros((len(rows), n_folds, len(views[0].centers)), np.float32)
        for fold, view in enumerate(views):
            if len(chosen) < len(rows):  # no regression has met the other rows
                seen[:, fold] = _read(finish(view), texts)[:, FIRST_COORDINATE:]
            seen[chosen, fold] = view.scores
        column = finish(_View(*(np.mean(each, axis=0) for each in zip(*views, strict=True))))
        read.append(_read(column, texts))
        tested.append(_read(column, dataset.test.texts[:, j]))
        seen[np.isnan(read[-1][:, 0])] = 0
        coordinates.append(seen)
        finished[column.name] = _with_statistics(column, read[-1])

    schema = schema.model_copy(
        update={"columns": [finished.get(c.name, c) for c in schema.columns]}
    )
    dataset = replace(
        dataset, schema=schema, rows=_encoded(rows, read), test=_encoded(dataset.test, tested)
    )
    return Learned(dataset, np.concatenate(coordinates, axis=2))


class _View(NamedTuple):
    coefficients: Matrix
    centers: Matrix
    scores: Matrix


def _sample(rows: Rows, generator: np.random.Generator) -> Indices:
    order = generator.permutation(len(rows))[:_MOST_ROWS]
    sizes = np.cumsum([sum(len(text or "") for text in row) for row in rows.texts[order]])
    return np.sort(order[: max(ridge.N_PARTS * 20, int(np.searchsorted(sizes, _MOST_CHARACTERS)))])


def label_targets(schema: Schema, labels: Floats) -> Matrix:
    """[n_rows, n_outputs]: what coordinates are fitted to."""
    target = schema.target
    n_classes = len(target.classes)
    if not n_classes:
        values = (labels - target.center) / target.scale
        return np.arcsinh(values)[:, None].astype(np.float32)  # so that no few rows decide
    if n_classes == 2:
        return labels[:, None].astype(np.float32)
    codes = np.eye(n_classes)
    if n_classes > _MOST_OUTPUTS:  # many classes become directions that are about equally far apart
        draws = np.random.default_rng(0).normal(size=(n_classes, _MOST_OUTPUTS))
        codes = np.linalg.qr(draws - draws.mean(axis=0))[0]
        codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    return np.asarray(codes[labels.astype(np.intp)], np.float32)


def _directions(vocabulary: Vocabulary, generator: np.random.Generator) -> ridge.Effect:
    """The first principal components, by a randomised SVD."""
    scores = generator.normal(size=(vocabulary.shape[0], 2 * _N_DIRECTIONS + 1)).astype(np.float32)
    for _ in range(4):
        basis = np.linalg.qr(vocabulary.transposed_times(scores - scores.mean(axis=0)))[0]
        scores = vocabulary.times(basis)
    _, sizes, turn = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    coefficients = np.zeros((len(basis), _N_DIRECTIONS), np.float32)
    n_real = min(_N_DIRECTIONS, int((sizes > 1e-3 * sizes[0]).sum()))
    coefficients[:, :n_real] = basis @ turn[:n_real].T
    return ridge.Effect(coefficients, vocabulary.times(coefficients))


def _standardised(
    alone: ridge.Effect, joint: ridge.Effect, directions: ridge.Effect, trained: NDArray[np.bool_]
) -> _View:
    """A text that says nothing about the label brings no directions either."""
    coefficients, scores = map(np.hstack, zip(alone, joint, directions, strict=True))
    spreads = scores[trained].std(axis=0)
    gains = np.where(spreads > 1e-6, 1 / spreads.clip(1e-6), 0).astype(np.float32)
    gains *= alone.scores.any() or joint.scores.any()
    gains[len(gains) - _N_DIRECTIONS :] *= _DIRECTION_SPREAD
    centers = scores.mean(axis=0) * gains
    return _View(coefficients * gains, centers, scores * gains - centers)


def _finished(column: TextColumn, vocabulary: Vocabulary, view: _View) -> TextColumn:
    vectors = vocabulary.vectors(view.coefficients)
    tables = {"hashes": pack(vocabulary.hashes, "<u4"), "vectors": pack(vectors, "<f2")}
    return column.model_copy(update={"centers": view.centers.tolist(), **tables})


def _read(column: TextColumn, texts: NDArray[Any]) -> Floats:
    """[n_rows, 1 + n_details], by the code that will serve it."""
    found = np.empty((1 + column.n_details, len(texts)))
    TextColumn.block([column]).read([texts.tolist()], PLAIN, found[:1], found[1:])
    return found.T


def _with_statistics(column: TextColumn, read: Floats) -> TextColumn:
    present = read[~np.isnan(read[:, 0])]
    groups = np.array_split(present[present[:, 2].argsort(kind="stable")], _N_TYPICAL)
    typical = []
    for group in filter(len, groups):
        codes, counts = np.unique(group[:, 1], return_counts=True)
        typical.append([group[:, 0].mean(), codes[counts.argmax()], *group[:, 2:].mean(axis=0)])
    update = {"histogram": histogram(present[:, 0]), "typical": np.round(typical, 4).tolist()}
    return column.model_copy(update=update)


def _encoded(rows: Rows, read: list[Floats]) -> Rows:
    """Text columns come last among the values, and are the only ones with details."""
    n_others = rows.values.shape[1] - 2 * len(read)
    parts = [rows.values[:, :n_others], *(r[:, :1] for r in read), *(r[:, 1:] for r in read)]
    return replace(rows, values=np.hstack(parts))
