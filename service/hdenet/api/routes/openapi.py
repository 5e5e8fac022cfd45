"""The OpenAPI document: FastAPI's own, with each model's routes and examples that run."""

import csv
import io
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from hdenet.api.formats.base import ARROW, CSV, JSON
from hdenet.api.routes.predict import DEFAULT_PATH, NAMED_PATH
from hdenet.model.examples import example_row
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.service import Service

Json = dict[str, Any]

_OTHER_REPLIES = {"200": {"description": "The predictions."}, "4XX": {"description": "Refused."}}


def document(app: FastAPI, service: Service) -> Json:
    schema = get_openapi(title=app.title, version=app.version, routes=app.routes)
    native = schema["paths"].pop(DEFAULT_PATH)["post"]
    del schema["paths"][NAMED_PATH], native["operationId"]
    models, operations = service.registry.models, {}
    if default := models.get(service.settings.default_model or ""):
        operations[DEFAULT_PATH] = native | _native(default)
        operations["/invocations"] = _other_protocols(default)["/models/{name}/invocations"]
    for name, model in models.items():
        own = {NAMED_PATH: native | _native(model), **_other_protocols(model)}
        filled = {"name": quote(name), "version": model.version}
        operations |= {path.format(**filled): operation for path, operation in own.items()}
    examples = (
        {"name": (default or next(iter(models.values()))).name, "version": "1"} if models else {}
    )
    for path in schema["paths"].values():
        for parameter in path["get"].get("parameters", ()):
            parameter["example"] = examples.get(parameter["name"])
    schema["paths"] = {path: {"post": each} for path, each in operations.items()} | schema["paths"]
    if service.keys.are_required:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return schema


def _native(model: LoadedModel) -> Json:
    row = model.validator.json_schema()
    rows = _array(row)
    lists = _object(columns=_array({"type": "string"}), data=_array({"type": "array"}))
    body = {
        "schema": {"anyOf": [_object(rows=rows), rows, lists, _object(data=rows), row]},
        "example": {"rows": row["examples"]},
    }
    content = {JSON.decode(): body, CSV.decode(): _csv(model), ARROW.decode(): {}}
    return {
        "summary": f"Predict {model.schema.target.name}",
        "requestBody": {"required": True, "content": content},
    }


def _other_protocols(model: LoadedModel) -> dict[str, Json]:
    row, tensors = example_row(model.schema), []
    for name, cell in row.items():
        datatype = "BYTES" if isinstance(cell, str) else "FP64"
        tensors.append({"name": name, "shape": [1], "datatype": datatype, "data": [cell]})
    inference = _operation("Open Inference Protocol", _json({"inputs": tensors}))
    annotation = _operation("predict", {CSV.decode(): _csv(model)})
    return {
        "/models/{name}/annotate": annotation | {"summary": "Add predictions to a CSV's own lines"},
        "/v2/models/{name}/infer": inference,
        "/v2/models/{name}/versions/{version}/infer": inference,
        "/v1/models/{name}:predict": _operation("KServe v1", _json({"instances": [row]})),
        "/models/{name}/invocations": _operation("MLflow", _json({"dataframe_records": [row]})),
    }


def _operation(tag: str, content: Json) -> Json:
    body = {"required": True, "content": content}
    return {"tags": [tag], "summary": "Predict", "requestBody": body, "responses": _OTHER_REPLIES}


def _json(example: Json) -> Json:
    return {JSON.decode(): {"schema": {"type": "object"}, "example": example}}


def _csv(model: LoadedModel) -> Json:
    row, text = example_row(model.schema), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([row, row.values()])
    return {"schema": {"type": "string"}, "example": text.getvalue()}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}
