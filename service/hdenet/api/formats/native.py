"""hdenet's own protocol: JSON, CSV, Arrow or Parquet in, and any of the first three out."""

import functools
import io
from dataclasses import asdict

from fastapi import Response

from hdenet.api.formats import json_body
from hdenet.api.formats.base import ARROW, CSV, JSON, PARQUET, Format
from hdenet.api.formats.json_replies import write_json
from hdenet.api.schemas import PredictQuery
from hdenet.cells.notation import PLAIN
from hdenet.errors import HdenetError, shorten
from hdenet.model.encoding import Encoder
from hdenet.model.extras import Extras
from hdenet.model.predictions import Predictions
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.settings import Settings
from hdenet.tables.chunk import Rows
from hdenet.tables.json_shapes import from_document
from hdenet.tables.results import result_table


class Native(Format):
    def __init__(
        self, headers: dict[bytes, bytes], query: PredictQuery, settings: Settings
    ) -> None:
        super().__init__(headers, query, settings)
        self.keep_going = query.on_error == "row"

    def allowed(self, extras: Extras) -> Extras:
        return extras

    def parse(self, encoder: Encoder, *, may_block: bool) -> Rows:
        media_type = self.media_type(JSON, CSV, ARROW, PARQUET)
        if media_type == CSV:
            return self.read_csv(encoder, may_block=may_block)
        if media_type == ARROW:
            from hdenet.api.formats.arrow_stream import read_stream

            return read_stream(self.body, self.read_options(encoder), self.check_unpacked)
        if media_type == PARQUET:
            return self.read_parquet(encoder)
        body = json_body.JsonBody(self.body, self.settings, may_block=may_block, holds_rows=True)
        check_rows = functools.partial(self.check_rows, encoder)
        others = self.wanted(encoder)[len(encoder.names) :] if self.query.keep else ()
        if self.query.notation is PLAIN and (rows := body.usual_rows(encoder, others, check_rows)):
            return rows
        return from_document(body.parse(), self.read_options(encoder))

    def write(self, predictions: Predictions, model: LoadedModel) -> Response:
        wanted = _preferred(self.headers.get(b"accept", b""))
        headers = self.skipped_headers() if self.skipped else {}
        if wanted == JSON:
            return Response(
                write_json(predictions, model, self.sent.kept), 200, headers or None, JSON.decode()
            )
        from hdenet.api.formats.arrow_stream import write_stream
        from hdenet.tables.writing import as_arrow, write_csv

        kept = {name: as_arrow(cells) for name, cells in self.sent.kept.items()}
        table = result_table(predictions, with_errors=self.keep_going, kept=kept)
        headers["x-model-version"] = model.version
        if wanted == ARROW:
            return Response(write_stream(table), 200, headers, ARROW.decode())
        write_csv([table], text := io.BytesIO())
        return Response(text.getvalue(), 200, headers, CSV.decode())

    @staticmethod
    def describe(error: HdenetError, message: str) -> tuple[object, int]:
        details = [
            asdict(problem) | {"column": problem.column and shorten(problem.column, 200)}
            for problem in error.details
        ]
        return {"error": message, "details": details}, error.status


@functools.lru_cache(maxsize=64)
def _preferred(accept: bytes) -> bytes:
    best, best_quality = JSON, 0.0
    for item in accept.lower().replace(b" ", b"").split(b","):
        quality = item.partition(b";q=")[2].partition(b";")[0] or b"1"
        media_type = item.partition(b";")[0]
        is_number = quality.replace(b".", b"", 1).isdigit()
        if media_type in (JSON, CSV, ARROW) and is_number and float(quality) > best_quality:
            best, best_quality = media_type, float(quality)
    return best
