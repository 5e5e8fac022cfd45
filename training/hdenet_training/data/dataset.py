"""A table, made ready to learn from."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.cells.zones import find_zone
from hdenet.columns.base import Column
from hdenet.columns.text import TextColumn
from hdenet.errors import DataError, percent, quote
from hdenet.model.encoding import Encoder
from hdenet.model.schema import Schema
from hdenet.model.targets import Target
from hdenet.tables.chunk import Chunk
from hdenet_training.data import amounts, business_rules, copies, roles, splits, targets
from hdenet_training.data.cautions import cautions
from hdenet_training.data.collinearity import whitening
from hdenet_training.data.columns import FITTERS
from hdenet_training.data.columns.text import texts_of
from hdenet_training.data.features import Features
from hdenet_training.data.frequencies import repeats_of
from hdenet_training.data.options import TEST, TRAIN, VAL, TableOptions
from hdenet_training.data.raw_column import Mask, RawColumn, sample_of
from hdenet_training.data.splits import Indices
from hdenet_training.notes import Note


@dataclass
class Rows:
    values: Floats
    labels: Floats
    weights: Floats
    groups: Indices
    """Rows that share an id are not independent, and stay on one side of every split."""
    texts: NDArray[Any]
    """[n_rows, n_text_columns]. Until these are learned, `values` holds their digests."""
    sources: Indices
    """Each one's row in the user's table."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Mask | Indices) -> "Rows":
        return Rows(*(getattr(self, each.name)[rows] for each in fields(self)))


@dataclass
class Dataset:
    schema: Schema
    left_out: dict[str, str]
    rows: Rows
    """For fitting and validation."""
    test: Rows
    fixed_split: splits.Split | None = None
    earlier: "Dataset | None" = None
    """Under `--time`, the table as it was before its latest rows, which are that one's `test`."""
    notes: list[Note] = field(default_factory=list)
    is_loss_open: bool = False
    """Whether the Poisson loss was chosen by the labels' shape alone, and may yet give way."""

    def with_squared_loss(self) -> "Dataset":
        schema = self.schema.model_copy(update={"target": amounts.as_squared(self.schema.target)})
        earlier = self.earlier and self.earlier.with_squared_loss()
        return replace(self, schema=schema, earlier=earlier, is_loss_open=False)

    def split(self, n_folds: int, seed: int) -> splits.Split:
        by_class = bool(self.schema.target.classes)
        return self.fixed_split or splits.at_random(
            self.rows.groups, self.rows.labels, by_class=by_class, n_folds=n_folds, seed=seed
        )


def prepare(table: Chunk, options: TableOptions) -> Dataset:
    """Errors name rows from 0; `table.placing_errors` turns them into lines of a file."""
    source = _Source(table, options)
    parts, learned = source.parts, source.learned
    # Rows that a user set aside to validate on have no say in the columns' statistics either.
    described = learned & (parts == TRAIN)
    target = source.target_of(learned)
    if not described.any():
        raise DataError("no training row has a label")
    columns, left_out = source.features.describe(
        lambda i: source.raw_at(i, described), source.labels
    )
    business_rules.check_columns(target, columns, left_out)
    schema, everything = source.encode(columns, target, described)
    sample = source.sample(learned)
    rows = everything if np.array_equal(sample, everything.sources) else everything[sample]
    dataset = Dataset(schema, left_out, rows, everything[source.tested], notes=source.notes())
    if target.loss:
        dataset.is_loss_open = (options.loss, target.loss, target.exposure) == (
            "auto",
            "poisson",
            None,
        )
        dataset.notes += amounts.outlier_notes(target, rows.labels)
    if schema.components:
        text = "The numerical columns move almost as one; their differences are added as inputs."
        dataset.notes.append(Note(text))

    is_val = parts[sample] == VAL
    rows.groups = own_groups = np.arange(len(rows))
    if source.repeats is None:
        rows.groups = _copy_groups(dataset, is_val)
    if options.group is not None:
        named = roles.read_groups(source.raw(options.group, learned | source.tested))
        own_groups = named[sample]
        rows.groups = splits.merge_groups(rows.groups, own_groups)
        dataset.test.groups = named[source.tested]
    if is_val.any():
        dataset.fixed_split = splits.given(is_val, "marked val by --split")
    elif options.time is not None:
        seconds = roles.read_times(source.raw(options.time, learned))[sample]
        dataset.earlier = _earlier(source, dataset, *splits.by_time(seconds, own_groups))
    is_random = not (dataset.fixed_split or dataset.earlier)
    dataset.notes += cautions(schema, rows.values, rows.labels, options, is_random=is_random)
    return dataset


class _Source:
    """A table with its labels, weights and parts read. Masks are over the table's own rows."""

    def __init__(self, table: Chunk, options: TableOptions) -> None:
        self.table, self.options, self.features = table, options, Features(table, options)
        if not table.n_rows:
            raise DataError("the table has no rows")
        if options.timezone is not None:
            find_zone(options.timezone)
        every_row = np.ones(table.n_rows, bool)
        self.repeats: Indices | None = None
        self.parts, self.weights = np.zeros(table.n_rows), np.ones(table.n_rows)
        if options.split is not None:
            self.parts = roles.read_parts(self.raw(options.split, every_row))
        if options.weight is not None:
            self.weights = roles.read_weights(self.raw(options.weight, every_row))
        usable = (self.parts != TEST) & (self.weights > 0)
        if options.weight is not None:
            cells = [table.columns[i] for i in self.features.candidates]
            labels = self.raw(options.target, usable).cells
            self.repeats = repeats_of(cells, labels, self.weights, usable, options.weight)
        self._raw_target = raw = self.raw(options.target, usable)
        self._target, self.labels = targets.read_target(raw, options, is_typed=table.is_typed)
        is_used = np.isfinite(self.labels) & (self.weights > 0)
        self.learned, self.tested = is_used & usable, is_used & ~usable
        self._target = business_rules.with_rules(
            self._target, options, lambda name: table.names[self.features.positions[name]]
        )
        self._notes, self._exposures = [], np.ones(table.n_rows)
        if options.exposure is not None:
            self._exposures = business_rules.read_exposures(self.raw(options.exposure, is_used))
        if self._target.task == "regression":
            loss, note = amounts.choose_loss(raw, self.labels, options)
            self._target, self._notes = self._target.model_copy(update={"loss": loss}), [note]

    def raw(self, name: str, rows: Mask) -> RawColumn:
        return self.raw_at(self.features.positions[name], rows)

    def raw_at(self, i: int, rows: Mask) -> RawColumn:
        table = self.table
        return RawColumn(table.names[i], table.columns[i], table.notation, rows, self.repeats)

    def sample(self, rows: Mask) -> Indices:
        return sample_of(rows, self.repeats)

    def target_of(self, rows: Mask) -> Target:
        given = self.labels[rows], self.weights[rows], self._exposures[rows]
        return targets.with_statistics(self._target, *given, self.options)

    def encode(self, columns: list[Column], target: Target, described: Mask) -> tuple[Schema, Rows]:
        """The schema of columns that describe some rows, and all the table's rows under it."""
        table, sample = self.table, self.sample(described)
        tokens = sorted(table.notation.na_tokens)
        schema = Schema(
            columns=columns,  # type: ignore[arg-type]
            target=target,
            na_tokens=tokens,
            n_described_rows=len(sample),
        )
        encoder = Encoder(schema)
        used = self.learned | self.tested
        cells = table.select(encoder.names)
        at = [j for j, column in enumerate(encoder.columns) if isinstance(column, TextColumn)]
        texts = np.empty((table.n_rows, len(at)), object)
        blanked = [[None] * table.n_rows if j in at else cells[j] for j in range(len(cells))]
        values = encoder.values(blanked, table.notation, used)
        for k, j in enumerate(at):
            raw = self.raw_at(table.names.index(encoder.names[j]), used)
            texts[:, k], values[:, j] = texts_of(raw)
        schema = schema.model_copy(update={"components": whitening(schema, values, sample)})
        weights = self.weights if self.repeats is None else self.weights / self.repeats
        weights = weights / weights[self.sample(self.learned)].mean()
        positions = np.arange(table.n_rows)
        return schema, Rows(values, self.labels, weights, positions, texts, positions)

    def notes(self) -> list[Note]:
        n_rows, has_weight = self.table.n_rows, self.weights > 0
        notes = targets.target_notes(self._raw_target, self._target, self.options)
        notes += self._notes + self.features.notes
        for skipped, reason in (
            (has_weight & ~np.isfinite(self.labels), "they have no label"),
            (~has_weight, "their weight is 0"),
        ):
            if skipped.any():
                text = f"Skipped {skipped.sum():,} of {n_rows:,} rows: {reason}."
                notes.append(Note(text, is_warning=True))
        tested, learned = self.labels[self.tested], self.labels[self.learned]
        if self._target.classes and (n_unseen := np.isin(tested, learned, invert=True).sum()):
            text = f"Training has no class for {n_unseen:,} of the test rows; they count as errors."
            notes.append(Note(text, is_warning=True))
        if self.repeats is not None:
            notes.append(
                Note(
                    "Each combination of values is listed once, so the weights are read as "
                    f"counts, and the table as {len(self.sample(self.learned)):,} rows."
                )
            )
        return notes


def _copy_groups(dataset: Dataset, is_val: Mask) -> Indices:
    rows, ids = dataset.rows, copies.row_ids(dataset.rows.values)
    groups = copies.copy_groups(dataset.schema, rows.values, rows.labels, ids)
    for shared_ids in map(copies.shared_texts, rows.texts.T):
        if shared_ids is not None:
            groups = splits.merge_groups(groups, shared_ids)
    if n_repeats := len(ids) - int(ids.max()) - 1:
        if is_val.any():
            shared = np.isin(ids[is_val], ids[~is_val]).mean()
            consequence = f"{shared:.1%} of the val rows repeat a train row"
        elif len(np.unique(groups)) < len(groups):
            consequence = "copies stay on one side of every split"
        else:
            consequence = (
                "so few different rows are possible that these are not taken for "
                "copies. If some are, the scores flatter"
            )
        share = percent(n_repeats / len(ids)).capitalize()
        dataset.notes.append(Note(f"{share} of the rows repeat another; {consequence}."))
    return groups


def _earlier(source: _Source, dataset: Dataset, is_before: Mask, is_late: Mask) -> Dataset:
    """Cells are read as in `dataset`, but no statistic or category comes from a late row."""
    sample, rows = source.sample(source.learned), dataset.rows
    is_early = np.zeros_like(source.learned)
    is_early[sample[is_before]] = True
    if np.ptp(source.labels[is_early]) == 0:
        name = quote(dataset.schema.target.name)
        raise DataError(f"{name} varies only in the latest rows, so --time cannot validate on them")
    columns = []
    for column, values in zip(dataset.schema.graph_columns, rows.values.T, strict=False):
        raw = source.raw_at(source.table.names.index(column.name), is_early)
        if found := FITTERS[column.kind].restricted(column, raw, values[is_before]):
            columns.append(found)
    if not columns:
        raise DataError("no column has values before the latest rows, which --time validates on")
    schema, everything = source.encode(columns, source.target_of(is_early), is_early)
    rows = replace(everything[sample], groups=rows.groups)
    return Dataset(schema, dataset.left_out, rows[is_before], rows[is_late])
