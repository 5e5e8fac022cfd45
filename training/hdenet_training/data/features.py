"""Choosing a table's feature columns, and describing each."""

from collections.abc import Callable, Sequence

from hdenet.cells.arrays import Floats
from hdenet.columns.base import Column
from hdenet.errors import DataError, HdenetError, listing, quote
from hdenet.model import names
from hdenet.tables.chunk import Chunk
from hdenet_training.data import column_types
from hdenet_training.data.columns.base import Context
from hdenet_training.data.columns.number import exposure_column
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.notes import Note

_KINDS: dict[str | None, column_types.Kind] = {
    "--categorical": "category",
    "--numerical": "number",
    "--text": "text",
}
GIVEN_TO = "given to "
"""Starts the reason for leaving out a column that the user named."""


class Features:
    def __init__(self, table: Chunk, options: TableOptions) -> None:
        self._table, self._options = table, options
        try:
            found = {name: names.find([name], table.names)[0] for name in options.named_columns}
        except DataError as error:
            raise DataError(f"{error}; the table has {listing(table.names)}") from None
        self.positions = found
        """Of the columns that the options name."""
        self._given = self._options_given()
        self.notes: list[Note] = []

    @property
    def candidates(self) -> list[int]:
        """The positions of the columns that may become features."""
        return [
            i
            for i, name in enumerate(self._table.names)
            if self._given.get(i) in _KINDS or not (i in self._given or column_types.is_index(name))
        ]

    def describe(
        self, raw_at: Callable[[int], RawColumn], labels: Floats
    ) -> tuple[list[Column], dict[str, str]]:
        """The features, and why each other column is left out."""
        table, options = self._table, self._options
        time, exposure = (
            self.positions.get(name or "") for name in (options.time, options.exposure)
        )
        columns, left_out = [], {}
        for i, name in enumerate(table.names):
            option = self._given.get(i)
            if option == "--target" and i != exposure:
                continue
            found: Column | str = f"{GIVEN_TO}{option}"
            if i == exposure:
                if option not in (None, "--numerical", "--weight"):
                    raise HdenetError(f"{quote(name)} is given to both {option} and --exposure")
                found = exposure_column(raw_at(i))
            elif option is None or option in _KINDS:
                forced = _KINDS.get(option, "category" if name in table.categorical else None)
                context = Context(
                    labels,
                    options.timezone,
                    is_time=i == time,
                    is_as_published=options.preset == "paper",
                )
                found = column_types.describe(raw_at(i), forced, context, self.notes)
            if isinstance(found, str):
                left_out[name] = found
            else:
                columns.append(found)
        if len(columns) <= (exposure is not None):
            reasons = "; ".join(f"{quote(name)}: {why}" for name, why in list(left_out.items())[:5])
            only = "the target" if exposure is None else "the target and the exposure"
            raise DataError(
                f"no column is left to learn from ({reasons or 'there is only ' + only})"
            )
        return columns, left_out

    def _options_given(self) -> dict[int, str]:
        options, positions, table = self._options, self.positions, self._table
        roles: dict[str, Sequence[str | None]] = {
            "--target": [options.target],
            "--split": [options.split],
            "--weight": [options.weight],
            "--group": [options.group],
        }
        choices = {
            "--categorical": options.categorical,
            "--numerical": options.numerical,
            "--text": options.text,
        }
        given: dict[int, str] = {}
        for option, named in {**roles, **choices}.items():
            for i in (positions[name] for name in named if name is not None):
                if given.setdefault(i, option) != option:
                    raise HdenetError(
                        f"{quote(table.names[i])} is given to both {given[i]} and {option}"
                    )
        for i in (positions[name] for name in options.ignore):
            if given.setdefault(i, "--ignore") in ("--target", *choices):
                raise HdenetError(
                    f"{quote(table.names[i])} is given to both {given[i]} and --ignore"
                )
        return given
