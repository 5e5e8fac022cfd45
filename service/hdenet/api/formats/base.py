"""What every protocol shares."""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple, Self

import orjson
from fastapi import Response

from hdenet.api.formats import json_body, size_limits
from hdenet.api.schemas import PredictQuery
from hdenet.cells.arrays import is_arrow, is_nested, spelt_size
from hdenet.errors import (
    DataError,
    HdenetError,
    LimitError,
    Problem,
    UnsupportedError,
    quote,
    shorten,
)
from hdenet.model import names
from hdenet.model.cell_checks import Encoded
from hdenet.model.encoding import Encoder
from hdenet.model.extras import Extras
from hdenet.model.predictions import Predictions
from hdenet.serving.answered import Sent
from hdenet.serving.job import NoRoomError
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.settings import Settings
from hdenet.tables.chunk import Chunk, FlatRows, ReadOptions, Rows
from hdenet.tables.reading import finished, read_text, read_whole

JSON, CSV, ARROW = b"application/json", b"text/csv", b"application/vnd.apache.arrow.stream"
PARQUET = b"application/vnd.apache.parquet"

# `curl -d` calls its JSON a form, a browser's `fetch` calls it plain text, and some send no type.
_JSON_TYPES = {JSON, b"", b"application/x-www-form-urlencoded", b"text/plain"}
_CSV_TYPES = {CSV, b"application/csv", b"text/tab-separated-values"}
_STATUS_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    503: {"retry-after": "1"},
}
_LONGEST_MESSAGE = 600
_CELL_BYTES = 4  # what a cell weighs, whether or not the body spends a byte on it


class Format(ABC):
    """One request in one protocol: the scorer's `Job`."""

    keep_going = False
    room = math.inf
    sent = Sent({}, [])
    is_by_position = False
    scored: tuple[Encoded, Predictions]

    def __init__(
        self, headers: dict[bytes, bytes], query: PredictQuery, settings: Settings
    ) -> None:
        self.headers, self.query, self.settings = headers, query, settings
        self.body, self.extras = b"", self.allowed(query.extras)
        self.skipped: Mapping[str, int] = {}
        """The lines of a CSV that were no records, by kind."""

    def allowed(self, extras: Extras) -> Extras:
        """Only the native reply has a place for more than the prediction and its warnings."""
        if extras.interval is not None or self.query.keep:
            what = "kept columns" if self.query.keep else "an interval"
            raise HdenetError(f"this protocol's reply has no place for {what}; use /predict")
        return extras._replace(explain=False) if extras.explain else extras

    def again(self, headers: dict[bytes, bytes], body: bytes) -> Self:
        job = type(self)(headers, self.query, self.settings)
        job.body, job.keep_going = body, True
        return job

    def read(self, encoder: Encoder, *, may_block: bool) -> Rows:
        rows = self.parse(encoder, may_block=may_block)
        if self.query.keep or self.settings.prediction_log:
            self.sent = self._sent(rows, encoder)
        return rows

    @abstractmethod
    def parse(self, encoder: Encoder, *, may_block: bool) -> Rows:
        """The `wanted` columns, in their order."""

    def wanted(self, encoder: Encoder) -> tuple[str, ...]:
        return (
            wanted_columns(encoder.names, self.query.keep).names
            if self.query.keep
            else encoder.names
        )

    def _sent(self, rows: Rows, encoder: Encoder) -> Sent:
        places = wanted_columns(encoder.names, self.query.keep).kept
        kept = {name: rows.column(j) for name, j in places.items()}
        texts = (
            [*map(rows.column, encoder.other_than_numbers)] if self.settings.prediction_log else []
        )
        if isinstance(rows, FlatRows):
            return Sent(kept, texts)
        for name, cells in kept.items():
            if is_arrow(cells) and is_nested(cells.type):  # type: ignore[union-attr]
                raise DataError.of([Problem(None, name, "holds lists or objects, so is not kept")])
        self.check_unpacked(n_bytes := sum(map(spelt_size, kept.values())))
        return Sent(kept, texts, n_bytes + sum(map(spelt_size, texts)))

    @abstractmethod
    def write(self, predictions: Predictions, model: LoadedModel) -> Response: ...

    @staticmethod
    @abstractmethod
    def describe(error: HdenetError, message: str) -> tuple[object, int]:
        """An error's body and status in this protocol."""

    @classmethod
    def refuse(cls, error: HdenetError) -> Response:
        content, status = cls.describe(error, shorten(str(error), _LONGEST_MESSAGE))
        return Response(to_json(content), status, _STATUS_HEADERS.get(status), JSON.decode())

    def media_type(self, *accepted: bytes) -> bytes:
        """Which of the `accepted` the body is."""
        sent = self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        is_json = sent in _JSON_TYPES or sent.endswith(b"+json")
        meant = JSON if is_json else CSV if sent in _CSV_TYPES else sent
        if meant not in accepted:
            choices = b" or ".join(accepted).decode()
            raise UnsupportedError(f"cannot read {quote(sent.decode('latin_1'))}; send {choices}")
        return meant

    def check_rows(self, encoder: Encoder, n_rows: int) -> None:
        size_limits.check_rows(n_rows, self.settings.max_rows)
        if self.extras.explain and n_rows > self.settings.max_explain_rows:
            raise LimitError(
                f"at most {self.settings.max_explain_rows} rows are explained in one request "
                "(--max-explain-rows)"
            )
        size_limits.check_cells(n_cells := n_rows * len(self.wanted(encoder)), self.settings)
        if _CELL_BYTES * n_cells > self.room:
            raise NoRoomError(_CELL_BYTES * n_cells)

    def check_unpacked(self, n_bytes: int) -> None:
        size_limits.check_unpacked(n_bytes, self.settings)
        if n_bytes > self.room:
            raise NoRoomError(n_bytes)

    def read_options(self, encoder: Encoder) -> ReadOptions:
        return ReadOptions(
            self.wanted(encoder),
            self.query.notation,
            max_columns=self.settings.max_columns,
            keep_going=self.keep_going,
            check_rows=partial(self.check_rows, encoder),
            check_cells=partial(size_limits.check_cells, settings=self.settings),
        )

    def skipped_headers(self) -> dict[str, str]:
        n_others = sum(self.skipped.get(kind, 0) for kind in ("header", "totals", "footer"))
        counts = {"x-blank-rows": self.skipped.get("blank"), "x-skipped-rows": n_others}
        return {name: str(n) for name, n in counts.items() if n}

    def read_parquet(self, encoder: Encoder) -> Chunk:
        from hdenet.api.formats.parquet_body import read_parquet

        return read_parquet(self.body, self.read_options(encoder), self.check_unpacked)

    def encoding(self) -> str | None:
        charset = self.headers.get(b"content-type", b"").lower().partition(b"charset=")[2]
        named = charset.partition(b";")[0].strip(b'" ').decode("latin_1")
        return self.query.encoding or named or None

    def read_csv(self, encoder: Encoder, *, may_block: bool) -> Chunk:
        json_body.check_length(self.body, may_block=may_block)
        options = replace(self.read_options(encoder), encoding=self.encoding(), keep_going=False)
        chunks: list[Chunk] = []
        for chunk in finished(read_text(io.BytesIO(self.body), options, is_csv=True), options):
            chunks.append(chunk)
            options.check_rows(chunk.first_row + chunk.n_rows)
        table = read_whole(iter(chunks))
        self.skipped = table.skipped
        return replace(table, names=list(options.expected), columns=table.select(options.expected))


class Wanted(NamedTuple):
    names: tuple[str, ...]
    """The model's columns, and then the other kept ones."""
    kept: dict[str, int]
    """Where each kept column is among those."""


@lru_cache(maxsize=64)
def wanted_columns(columns: tuple[str, ...], keep: tuple[str, ...]) -> Wanted:
    found = dict(zip(keep, names.locate(keep, columns), strict=True))
    others = [name for name in keep if found[name] is None]
    kept = {n: len(columns) + others.index(n) if j is None else j for n, j in found.items()}
    return Wanted((*columns, *others), kept)


def to_json(content: object) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
