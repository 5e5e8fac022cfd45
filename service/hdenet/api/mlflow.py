"""MLflow's scoring protocol."""

from typing import Any

from hdenet.api.intake import Intake
from hdenet.api.native import CSV_TYPES, is_json, unsupported
from hdenet.api.served import Served
from hdenet.api.wire import CSV, JSON, Call, Reply, json_reply, message_of
from hdenet.errors import DataError, HdenetError
from hdenet.model import names
from hdenet.model.predictions import Predictions
from hdenet.model.review import Encoded
from hdenet.tables.chunk import check_width

_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")
_ERROR_CODES = {
    401: "UNAUTHENTICATED",
    404: "RESOURCE_DOES_NOT_EXIST",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}


class Mlflow:
    def decode(self, call: Call, intake: Intake) -> tuple[Encoded, bool]:
        """The rows, and whether `params` asks for probabilities."""
        call.keep_going = call.explain = False  # the reply has no place for either
        if call.media_type in CSV_TYPES:
            return intake.from_csv(call), False
        if not is_json(call.media_type):
            raise unsupported(call, JSON, CSV)
        document = intake.parse(call.body)
        forms = [form for form in _FORMS if isinstance(document, dict) and form in document]
        if len(forms) != 1:
            raise DataError(f"the body must have exactly one of the keys {', '.join(_FORMS)}")
        params = document.get("params")
        wants_proba = isinstance(params, dict) and params.get("predict_method") == "predict_proba"
        return _rows(forms[0], document[forms[0]], call, intake), wants_proba

    def encode(self, predictions: Predictions, served: Served, call: Call, echo: Any) -> Reply:
        has_proba = echo and predictions.target.classes
        content: dict[str, object] = {
            "predictions": predictions.outputs if has_proba else predictions.answers.tolist()
        }
        if predictions.warnings:
            content["warnings"] = [
                f"row {row}, {note}"
                for row, notes in predictions.warnings.items()
                for note in notes
            ]
        return json_reply(content)

    def refuse(self, error: HdenetError) -> Reply:
        status = 400 if error.status == 422 else error.status
        code = _ERROR_CODES.get(status, "BAD_REQUEST")
        return json_reply({"error_code": code, "message": message_of(error)}, status)


def _rows(form: str, content: Any, call: Call, intake: Intake) -> Encoded:
    if form == "dataframe_split" and isinstance(content, dict):
        return intake.from_lists(content.get("columns"), content.get("data"), call)
    if isinstance(content, dict):
        check_width(len(content), intake.settings.max_columns)
        cells = list(content.values())
        chosen = [cells[i] for i in names.find(intake.encoder.names, list(content))]
        columns = [column if isinstance(column, list) else [column] for column in chosen]
        if len(set(map(len, columns))) > 1:
            raise DataError(f'the columns of "{form}" differ in length')
        intake.check_rows(len(columns[0]), call)
        return intake.from_columns(columns, call)
    if not isinstance(content, list) or form == "dataframe_split":
        raise DataError(f'"{form}" must hold rows or columns, with their names')
    return intake.from_records(content, call)
