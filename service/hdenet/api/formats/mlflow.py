"""MLflow's scoring protocol."""

from typing import Any

from fastapi import Response

from hdenet.api.formats.base import CSV, JSON, PARQUET, Format, to_json
from hdenet.api.formats.json_body import JsonBody
from hdenet.errors import DataError, HdenetError
from hdenet.model import names
from hdenet.model.encoding import Encoder
from hdenet.model.predictions import Predictions
from hdenet.serving.loaded_model import LoadedModel
from hdenet.tables.chunk import Chunk, ReadOptions, check_width
from hdenet.tables.json_shapes import from_lists, from_rows

_ERROR_CODES = {
    401: "UNAUTHENTICATED",
    404: "RESOURCE_DOES_NOT_EXIST",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}


class Mlflow(Format):
    media_types: tuple[bytes, ...] = JSON, CSV, PARQUET
    forms: tuple[str, ...] = "dataframe_records", "dataframe_split", "instances", "inputs"
    _wants_proba = False

    def parse(self, encoder: Encoder, *, may_block: bool) -> Chunk:
        media_type = self.media_type(*self.media_types)
        if media_type == CSV:
            return self.read_csv(encoder, may_block=may_block)
        if media_type == PARQUET:
            return self.read_parquet(encoder)
        document = JsonBody(self.body, self.settings, may_block=may_block).parse()
        forms = [form for form in self.forms if isinstance(document, dict) and form in document]
        if len(forms) != 1:
            raise DataError(f"the body must have exactly one of the keys {', '.join(self.forms)}")
        params = document.get("params")
        if isinstance(params, dict):
            self._wants_proba = params.get("predict_method") == "predict_proba"
        return self.rows_of(forms[0], document[forms[0]], encoder)

    def rows_of(self, form: str, content: Any, encoder: Encoder) -> Chunk:
        return _rows(form, content, self.read_options(encoder))

    def write(self, predictions: Predictions, model: LoadedModel) -> Response:
        has_proba = self._wants_proba and predictions.target.classes
        content: dict[str, object] = {
            "predictions": predictions.outputs if has_proba else predictions.answers.tolist()
        }
        if predictions.warnings:
            content["warnings"] = [
                f"row {row}, {note}"
                for row, notes in predictions.warnings.items()
                for note in notes
            ]
        return Response(to_json(content), 200, self.skipped_headers(), JSON.decode())

    @staticmethod
    def describe(error: HdenetError, message: str) -> tuple[object, int]:
        status = 400 if error.status == 422 else error.status
        return {"error_code": _ERROR_CODES.get(status, "BAD_REQUEST"), "message": message}, status


def _rows(form: str, content: Any, options: ReadOptions) -> Chunk:
    if form == "dataframe_split" and isinstance(content, dict):
        return from_lists(content.get("columns"), content.get("data"), options)
    if isinstance(content, dict):
        check_width(len(content), options.max_columns)
        cells = list(content.values())
        chosen = [cells[i] for i in names.find(options.expected, list(content))]
        columns: list[Any] = [column if isinstance(column, list) else [column] for column in chosen]
        if len(set(map(len, columns))) > 1:
            raise DataError(f'the columns of "{form}" differ in length')
        options.check_rows(len(columns[0]))
        return Chunk(list(options.expected), columns, len(columns[0]), options.notation)
    if not isinstance(content, list) or form == "dataframe_split":
        raise DataError(f'"{form}" must hold rows or columns, with their names')
    return from_rows(content, options)
