"""From a request's body to encoded rows, within the service's limits."""

import codecs
import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, get_args

import msgspec
from pydantic_core import from_json

from hdenet.api.limits import check_rows, check_structure, count_containers
from hdenet.api.plain_rows import PlainRows
from hdenet.api.settings import MIB, Settings
from hdenet.api.validation import RowValidator
from hdenet.api.wire import Call
from hdenet.errors import MAX_PROBLEMS, DataError, HdenetError, LimitError, Problem, quote
from hdenet.model import names
from hdenet.model.cells import Cells, is_arrow, joined
from hdenet.model.encoding import Encoder
from hdenet.model.notation import PLAIN, Notation
from hdenet.model.review import Encoded
from hdenet.model.schema import DateOrder, DecimalMark, Schema
from hdenet.tables import records
from hdenet.tables.chunk import Chunk, ReadOptions, check_width
from hdenet.tables.json_files import SHAPES
from hdenet.tables.reading import read_text, read_whole, settled

Errors = dict[int, Problem] | None
BULK_BODY = 5 * MIB


class BulkTextError(Exception):
    """Parsing this text would hold the interpreter for too long; do it in another process."""


class Intake:
    def __init__(self, schema: Schema, settings: Settings, *, takes_bulk: bool = False) -> None:
        self._takes_bulk = takes_bulk
        self.encoder = Encoder(schema)
        self.validator = RowValidator(schema)
        self._plain_rows = PlainRows(schema, self.encoder)
        self.settings = settings
        self.target = schema.target

    def from_json(self, call: Call) -> Encoded:
        """A list of rows, `{"rows": ...}` or `{"columns": ..., "data": ...}`."""
        settings = self.settings
        body, n_containers = self._screen(call.body, settings.max_rows)
        plain = self._plain_rows.encode(body, _notation(call), settings.strict, settings.max_rows)
        if plain and not self._may_be_too_wide(body, n_rows := len(plain.values)):
            self._check_depth(body, n_containers - n_rows)
            self.check_rows(n_rows, call)
            return plain
        document = self._parse(body, n_containers)
        if isinstance(document, dict) and "columns" in document and "rows" not in document:
            return self.from_lists(document["columns"], document.get("data"), call)
        return self.from_records(
            document.get("rows") if isinstance(document, dict) else document, call
        )

    def parse(self, body: bytes) -> Any:
        """Any JSON document."""
        return self._parse(*self._screen(body, None))

    def from_records(self, rows: object, call: Call) -> Encoded:
        if not isinstance(rows, list):
            raise DataError(f"the body must be {SHAPES}")
        self.check_rows(len(rows), call)
        widest = max((len(row) for row in rows if isinstance(row, dict)), default=0)
        check_width(widest, self.settings.max_columns)
        return self._from_rows(lambda e: records.from_records(rows, self.encoder.names, e), call)

    def from_lists(self, header: object, rows: object, call: Call) -> Encoded:
        if isinstance(header, list) and isinstance(rows, list):
            check_width(len(header), self.settings.max_columns)
            self.check_rows(len(rows), call)
        wanted = self.encoder.names
        return self._from_rows(lambda e: records.from_lists(header, rows, wanted, e), call)

    def from_csv(self, call: Call) -> Encoded:
        self._check_bulk(call.body)
        charset = call.headers.get(b"content-type", b"").lower().partition(b"charset=")[2]
        encoding = charset.partition(b";")[0].strip(b'" ').decode("latin_1")
        options = ReadOptions(
            self.encoder.names,
            _notation(call),
            encoding=call.query.get("encoding", [encoding])[-1] or None,
            max_columns=self.settings.max_columns,
        )
        chunks: list[Chunk] = []
        for chunk in settled(read_text(io.BytesIO(call.body), options, is_csv=True), options):
            chunks.append(chunk)
            self.check_rows(sum(chunk.n_rows for chunk in chunks), call)
        table = read_whole(iter(chunks))
        encoded = self.from_columns(table.select(self.encoder.names), call, table.notation)
        encoded.skipped = table.skipped
        return encoded

    def from_arrow(self, call: Call) -> Encoded:
        import pyarrow as pa

        from hdenet.api.arrow_stream import read_stream

        try:
            table = read_stream(call.body, self.settings)
            self.check_rows(table.num_rows, call)
            table.validate(full=True)  # offsets that point outside a buffer would crash the process
            columns = [table.column(i) for i in names.find(self.encoder.names, table.column_names)]
            return self.from_columns(list(map(joined, columns)), call)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise HdenetError(f"the body is not a valid Arrow IPC stream: {error}") from None

    def from_columns(
        self,
        columns: Sequence[Cells],
        call: Call,
        notation: Notation | None = None,
        failed: Errors = None,
    ) -> Encoded:
        """`failed` rows are already known to be bad."""
        is_json = not any(map(is_arrow, columns))
        return self.encoder.encode(
            columns,
            notation or _notation(call),
            strict=self.settings.strict,
            keep_going=call.keep_going,
            failed=failed,
            numbers_are_plain=is_json and self.validator.is_plain(columns),
        )

    def check_rows(self, n_rows: int, call: Call) -> None:
        check_rows(n_rows, self.settings.max_rows)
        if call.explain and n_rows > self.settings.max_explain_rows:
            raise LimitError(
                f"at most {self.settings.max_explain_rows} rows are explained in one request "
                "(--max-explain-rows)"
            )

    def _from_rows(self, columns_of: Callable[[Errors], list[Cells]], call: Call) -> Encoded:
        errors: dict[int, Problem] = {}
        columns = columns_of(errors if call.keep_going else None)
        return self.from_columns(columns, call, failed=errors)

    def _screen(self, body: bytes, max_rows: int | None) -> tuple[bytes, int]:
        body = body.removeprefix(codecs.BOM_UTF8)
        n_containers = count_containers(body)
        if n_containers > self.settings.max_rows + MAX_PROBLEMS:
            self._check_bulk(body)
            check_structure(body, self.settings.max_depth, max_rows or 2 * self.settings.max_rows)
        return body, n_containers

    def _may_be_too_wide(self, body: bytes, n_rows: int) -> bool:
        """Plain rows drop extra keys unseen, but each one takes a colon and four more bytes."""
        most_keys = self.settings.max_columns * max(1, n_rows)
        return len(body) > 5 * most_keys and body.count(b":") > most_keys

    def _check_depth(self, body: bytes, most_possible: int) -> None:
        if most_possible >= self.settings.max_depth:
            self._check_bulk(body)
            check_structure(body, self.settings.max_depth, None)

    def _check_bulk(self, text: bytes) -> None:
        if len(text) > BULK_BODY and not self._takes_bulk:
            raise BulkTextError

    def _parse(self, body: bytes, n_containers: int) -> Any:
        self._check_bulk(body)
        self._check_depth(body, n_containers)
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return msgspec.json.decode(body)
        try:  # the slower parser also takes the NaN and Infinity that Python clients send
            return from_json(body)
        except ValueError as error:
            raise HdenetError(f"the body is not valid JSON: {error}{_advice(body)}") from None


def _advice(body: bytes) -> str:
    start = body[:1024].lstrip()
    if b"```" in start:
        return "; send it without the code fence"
    if re.search(rb"(^|\s)(//|/\*|# )", start):
        return "; JSON has no comments, so remove any"
    return "" if start[:1] in b"[{" else "; send CSV with `Content-Type: text/csv`"


def _notation(call: Call) -> Notation:
    if not call.query:
        return PLAIN
    chosen: dict[str, Any] = {}
    for name, kind in (("decimal", DecimalMark), ("date_order", DateOrder)):
        chosen[name] = value = call.query.get(name, [None])[-1]
        if value is not None and value not in get_args(kind):
            raise HdenetError(f"{name} must be {' or '.join(get_args(kind))}, not {quote(value)}")
    return Notation(**chosen) if any(chosen.values()) else PLAIN
