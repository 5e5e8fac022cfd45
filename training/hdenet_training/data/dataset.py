"""A table, made ready to learn from."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hdenet.errors import CellError, DataError, HdenetError, listing, quote
from hdenet.model import names
from hdenet.model.categories import to_category
from hdenet.model.cells import Floats
from hdenet.model.encoding import Encoder
from hdenet.model.schema import Column, Schema
from hdenet.tables.chunk import Chunk
from hdenet_training.data import column_types, splits, targets
from hdenet_training.data.collinearity import whitening
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import Mask, RawColumn

_TRAIN, _VAL, _TEST = 0, 1, 2
_PARTS = {"train": _TRAIN, "training": _TRAIN, "test": _TEST}
_PARTS |= dict.fromkeys(("val", "valid", "validation"), _VAL)


@dataclass
class Rows:
    values: Floats
    labels: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Mask | splits.Indices) -> "Rows":
        return Rows(self.values[rows], self.labels[rows], self.weights[rows])


@dataclass
class Dataset:
    schema: Schema
    left_out: dict[str, str]
    rows: Rows
    """For fitting and validation."""
    test: Rows
    groups: splits.Indices
    fixed_split: splits.Split | None
    notes: list[str] = field(default_factory=list)

    def split(self, n_folds: int, seed: int) -> splits.Split:
        by_class = bool(self.schema.target.classes)
        return self.fixed_split or splits.at_random(
            self.groups, self.rows.labels, by_class=by_class, n_folds=n_folds, seed=seed
        )


def prepare(table: Chunk, options: TableOptions) -> Dataset:
    """Errors name rows from 0; `table.placing_errors` turns them into lines of a file."""
    positions = dict(
        zip(options.named_columns, _find(options.named_columns, table.names), strict=True)
    )
    if not table.n_rows:
        raise DataError("the table has no rows")

    def raw(name: str, rows: Mask) -> RawColumn:
        i = positions[name]
        return RawColumn(table.names[i], table.columns[i], table.notation, rows)

    every_row = np.ones(table.n_rows, bool)
    parts = np.zeros(table.n_rows)
    if options.split is not None:
        parts = raw(options.split, every_row).read(_read_part)
        if not (parts == _TRAIN).any():
            raise DataError(f"no row of {quote(options.split)} says train")
    weights = np.ones(table.n_rows)
    if options.weight is not None:
        weights = _read_weights(raw(options.weight, every_row))
    usable = (parts != _TEST) & (weights > 0)
    target, labels = targets.read_target(
        raw(options.target, usable), options, is_typed=table.is_typed
    )
    is_labelled = np.isfinite(labels)
    learned = usable & is_labelled
    target = targets.with_statistics(target, labels[learned], weights[learned], options)

    # Rows that a user set aside to validate on have no say in the columns' statistics either.
    columns, left_out = _describe_columns(table, options, positions, learned & (parts == _TRAIN))
    schema = Schema(columns=columns, target=target, na_tokens=sorted(table.notation.na_tokens))
    encoder = Encoder(schema)
    tested = (parts == _TEST) & is_labelled & (weights > 0)
    values = encoder.values(table.select(encoder.names), table.notation, learned | tested)
    everything = Rows(values, labels, weights / weights[learned].mean())
    rows = everything if learned.all() else everything[learned]

    notes = [
        f"Warning: {quote(column.name)} is learned from like any other column. If it marks "
        f"the rows to train and test on, pass --split {shlex.quote(column.name)}"
        for column in columns
        if column.kind == "category" and {c.lower() for c in column.categories} <= _PARTS.keys()
        if len(column.categories) > 1
    ]
    if components := whitening(schema, values, learned & (parts == _TRAIN)):
        schema = schema.model_copy(update={"components": components})
        notes.append(
            "The numerical columns move almost as one; their differences are added as inputs."
        )
    if n_unlabelled := int((~is_labelled & (weights > 0)).sum()):
        notes.append(f"Skipped {n_unlabelled:,} of {table.n_rows:,} rows: they have no label.")
    if n_weightless := int((weights == 0).sum()):
        notes.append(f"Skipped {n_weightless:,} of {table.n_rows:,} rows: their weight is 0.")
    is_val = parts[learned] == _VAL
    groups = _groups(rows.values, is_val, notes)
    if options.group is not None:
        groups = splits.merge_groups(groups, _read_groups(raw(options.group, learned))[learned])
    fixed = None
    if is_val.any():
        fixed = splits.given(is_val, "marked val by --split")
    elif options.time is not None:
        fixed = splits.by_time(groups, _read_times(raw(options.time, learned))[learned])
    return Dataset(schema, left_out, rows, everything[tested], groups, fixed, notes)


def _find(wanted: list[str], present: list[str]) -> list[int]:
    try:
        return [names.find([name], present)[0] for name in wanted]
    except DataError as error:
        raise DataError(f"{error}; the table has {listing(present)}") from None


def _describe_columns(
    table: Chunk, options: TableOptions, positions: dict[str, int], rows: Mask
) -> tuple[list[Column], dict[str, str]]:
    if not rows.any():
        raise DataError("no training row has a label")
    roles: dict[str, Sequence[str | None]] = {
        "--target": [options.target],
        "--split": [options.split],
        "--weight": [options.weight],
        "--group": [options.group],
    }
    choices = {"--categorical": options.categorical, "--numerical": options.numerical}
    given: dict[int, str] = {}
    for option, named in {**roles, **choices}.items():
        for i in (positions[name] for name in named if name is not None):
            if given.setdefault(i, option) != option:
                raise HdenetError(
                    f"{quote(table.names[i])} is given to both {given[i]} and {option}"
                )
    for i in (positions[name] for name in options.ignore):
        if given.setdefault(i, "--ignore") in ("--target", *choices):
            raise HdenetError(f"{quote(table.names[i])} is given to both {given[i]} and --ignore")

    kinds: dict[str | None, column_types.Kind] = {
        "--categorical": "category",
        "--numerical": "number",
    }
    columns, left_out = [], {}
    for i, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        option_given = given.get(i)
        if option_given == "--target":
            continue
        found: Column | str = f"given to {option_given}"
        if option_given in (None, *choices):
            raw = RawColumn(name, cells, table.notation, rows)
            found = column_types.describe(raw, kinds.get(option_given))
        if isinstance(found, str):
            left_out[name] = found
        else:
            columns.append(found)
    if not columns:
        reasons = "; ".join(f"{quote(name)}: {why}" for name, why in list(left_out.items())[:5])
        raise DataError(
            f"no column is left to learn from ({reasons or 'there is only the target'})"
        )
    return columns, left_out


def _groups(values: Floats, is_val: Mask, notes: list[str]) -> splits.Indices:
    ids, are_copies = splits.find_repeats(values)
    if n_repeats := len(ids) - int(ids.max()) - 1:
        if is_val.any():
            shared = np.isin(ids[is_val], ids[~is_val]).mean()
            consequence = f"{shared:.1%} of the val rows repeat a train row"
        elif are_copies:
            consequence = "copies stay on one side of every split"
        else:
            consequence = "so few different rows are possible that these are not taken for copies"
        notes.append(f"{n_repeats / len(ids):.1%} of the rows repeat another; {consequence}.")
    return ids if are_copies else np.arange(len(ids))


def _read_part(cell: object) -> float:
    part = (to_category(cell) or "").lower()
    if part not in _PARTS:
        raise CellError(f"expected train, val or test, got {quote(cell)}")
    return _PARTS[part]


def _read_weights(raw: RawColumn) -> Floats:
    weights = raw.numbers()
    if not (weights >= 0).all():
        raise raw.error(int(np.argmin(weights >= 0)), "a weight must be a number, 0 or more")
    if not weights.any():
        raise raw.error(None, "every weight is zero")
    return weights


def _read_groups(raw: RawColumn) -> splits.Indices:
    """A row without a group is a group of its own."""
    ids: dict[str, int] = {}

    def read(cell: object) -> float:
        group = to_category(cell, raw.file_notation)
        return np.nan if group is None else ids.setdefault(group, len(ids))

    found = raw.read(read)
    own = len(ids) + np.arange(len(found))
    return np.asarray(pd.factorize(np.where(np.isfinite(found), found, own))[0], np.intp)


def _read_times(raw: RawColumn) -> Floats:
    is_time = column_types.kind_of(raw) == "time"
    seconds = raw.seconds() if is_time else raw.numbers("; --time takes dates, times or numbers")
    if (gaps := np.isnan(seconds) & raw.rows).any():
        raise raw.error(int(gaps.argmax()), "--time needs a time in every row")
    return seconds
