"""The OpenAPI document: FastAPI's own, with a prediction route's body for each model."""

from typing import Any
from urllib.parse import quote

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from hdenet.api.formats.base import JSON
from hdenet.api.routes.predict import DEFAULT_PATH, NAMED_PATH, TABLES
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.service import Service

Json = dict[str, Any]


def document(app: FastAPI, service: Service) -> Json:
    schema = get_openapi(title=app.title, version=app.version, routes=app.routes)
    operation = schema["paths"].pop(DEFAULT_PATH)["post"]
    del schema["paths"][NAMED_PATH], operation["operationId"]
    models = service.registry.models
    at = {NAMED_PATH.format(name=quote(name)): model for name, model in models.items()}
    if default := models.get(service.settings.default_model or ""):
        at = {DEFAULT_PATH: default, **at}
    paths = {path: {"post": operation | _particulars(model)} for path, model in at.items()}
    schema["paths"] = paths | schema["paths"]
    if service.keys.are_required:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return schema


def _particulars(model: LoadedModel) -> Json:
    row = model.validator.json_schema()
    rows = _array(row)
    lists = _object(columns=_array({"type": "string"}), data=_array({"type": "array"}))
    body = {
        "schema": {"anyOf": [_object(rows=rows), rows, lists, _object(data=rows), row]},
        "example": {"rows": row["examples"]},
    }
    return {
        "summary": f"Predict {model.schema.target.name}",
        "requestBody": {"required": True, "content": {JSON.decode(): body, **TABLES}},
    }


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}
