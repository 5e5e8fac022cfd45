"""The OpenAPI document, made from the models that are being served."""

from typing import Any
from urllib.parse import quote

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from hdenet.api.served import Served
from hdenet.api.service import Service
from hdenet.api.wire import ARROW, CSV, JSON
from hdenet.model.examples import example_row

Json = dict[str, Any]

_TEXT, _NUMBER = {"type": "string"}, {"type": "number"}
_LABEL = {"type": ["string", "integer", "boolean"]}
_ERRORS = {
    400: "The body is malformed.",
    401: "The API key is absent or wrong.",
    404: "No such model.",
    408: "The upload stalled.",
    413: "The request is past a limit.",
    415: "The content type is not supported.",
    422: "A row cannot be scored.",
    503: "The server is overloaded; see Retry-After.",
}
_QUERY = {
    "explain": ({"type": "boolean", "default": False}, "Add each column's contribution."),
    "on_error": (
        {"type": "string", "enum": ["request", "row"], "default": "request"},
        "With `row`, good rows are scored and a bad row's place holds its error.",
    ),
    "decimal": ({"type": "string", "enum": [".", ","]}, "The decimal mark of numbers in text."),
    "date_order": ({"type": "string", "enum": ["dmy", "mdy"]}, "The order in 01/02/2024."),
}


def document(app: FastAPI, service: Service) -> Json:
    schema = get_openapi(title=app.title, version=app.version, routes=app.routes)
    models = service.registry.models
    paths = {
        f"/models/{quote(name)}/predict": _operation(served) for name, served in models.items()
    }
    if default := models.get(service.settings.default_model or ""):
        paths = {"/predict": _operation(default), **paths}
    schema["paths"] = paths | schema["paths"]
    if service.settings.key():
        schemes = {"key": {"type": "http", "scheme": "bearer"}}
        schema.setdefault("components", {})["securitySchemes"] = schemes
        schema["security"] = [{"key": []}]
    return schema


def _operation(served: Served) -> Json:
    rows = _array(served.intake.validator.row_schema())
    lists = _object(columns=_array(_TEXT), data=_array({"type": "array"}))
    body = {
        "schema": {"anyOf": [_object(rows=rows), rows, lists]},
        "example": {"rows": [example_row(served.model.schema)]},
    }
    tables = {CSV.decode(): {"schema": _TEXT}, ARROW.decode(): {}}
    problem = _object(
        row={"type": ["integer", "null"]}, column={"type": ["string", "null"]}, problem=_TEXT
    )
    error = {JSON.decode(): {"schema": _object(error=_TEXT, details=_array(problem))}}
    reply = _object(model=_TEXT, version=_TEXT, predictions=_array(_prediction(served)))
    operation = {
        "tags": ["predict"],
        "summary": f"Predict {served.model.schema.target.name}",
        "parameters": [
            {"name": name, "in": "query", "schema": schema, "description": meaning}
            for name, (schema, meaning) in _QUERY.items()
        ],
        "requestBody": {"required": True, "content": {JSON.decode(): body, **tables}},
        "responses": {
            "200": {
                "description": "One prediction for each row, in order.",
                "content": {JSON.decode(): {"schema": reply}, **tables},
            },
            **{
                str(code): {"description": text, "content": error} for code, text in _ERRORS.items()
            },
        },
    }
    return {"post": operation}


def _prediction(served: Served) -> Json:
    numbers = {"type": "object", "additionalProperties": _NUMBER}
    explanation = _object(baseline=_NUMBER, contributions=numbers)
    scored = _object(value=_NUMBER)
    if served.model.schema.target.classes:
        scored = _object(label=_LABEL, probabilities=numbers)
        explanation["properties"]["label"] = _LABEL
    scored["properties"] |= {"warnings": _array(_TEXT), "explanation": explanation}
    return {"anyOf": [scored, _object(error=_TEXT)]}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}
