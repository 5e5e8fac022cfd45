"""The Open Inference Protocol over REST, as Triton, KServe and MLServer speak it."""

from typing import Any, NamedTuple

import numpy as np
from fastapi import Response

from hdenet.api.formats import tensors
from hdenet.api.formats.base import JSON, Format, to_json
from hdenet.api.formats.json_body import JsonBody
from hdenet.errors import DataError, HdenetError, listing
from hdenet.model import names
from hdenet.model.encoding import Encoder
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.schema import Schema
from hdenet.model.targets import Target
from hdenet.serving.loaded_model import LoadedModel
from hdenet.tables.chunk import Chunk, check_width

_HEADER_LENGTH = b"inference-header-content-length"
_LABEL_TYPES = {str: "BYTES", bool: "BOOL", int: "INT64"}
_LONGEST_ID = 1000


class _Wanted(NamedTuple):
    as_binary: bool
    n_classes: int = 0
    """Under Triton's classification extension, how many of the likeliest classes to name."""


class OpenInference(Format):
    _request_id: str | None
    _outputs: dict[str, _Wanted]

    def parse(self, encoder: Encoder, *, may_block: bool) -> Chunk:
        length = self.headers.get(_HEADER_LENGTH, b"%d" % len(self.body))
        if not length.isdigit() or len(length) > 18 or int(length) > len(self.body):
            raise HdenetError("Inference-Header-Content-Length is not within the body")
        request = JsonBody(self.body[: int(length)], self.settings, may_block=may_block).parse()
        inputs = _named(request.get("inputs") if isinstance(request, dict) else None, "inputs")
        check_width(len(inputs), self.settings.max_columns)
        binary = _split_binary(inputs, memoryview(self.body)[int(length) :])

        positions = names.find(encoder.names, [tensor["name"] for tensor in inputs])
        sizes = {tensors.n_rows_of(inputs[i]["name"], inputs[i]) for i in positions}
        if len(sizes) > 1:
            raise DataError(f"the tensors differ in length: {listing(sorted(sizes))}")
        n_rows = sizes.pop()
        self.check_rows(encoder, n_rows)
        columns = []
        for column, i in zip(encoder.columns, positions, strict=True):
            if i in binary:
                columns.append(tensors.binary_cells(column, inputs[i], n_rows, binary[i]))
            else:
                columns.append(tensors.json_cells(column, inputs[i], n_rows))
        self._request_id, self._outputs = _asked(request, encoder.target)
        return Chunk(list(encoder.names), columns, n_rows, self.query.notation)

    def write(self, predictions: Predictions, model: LoadedModel) -> Response:
        outputs, blobs = [], []
        for spec in _output_specs(predictions.target):
            if wanted := self._outputs.get(spec["name"]):
                if wanted.n_classes:
                    spec |= {"datatype": "BYTES", "shape": [-1, wanted.n_classes]}
                output = spec | {"shape": [len(predictions), *spec["shape"][1:]]}
                data = _output_data(spec, predictions, wanted)
                if isinstance(data, bytes):
                    blobs.append(data)
                    outputs.append(output | {"parameters": {"binary_data_size": len(data)}})
                else:
                    outputs.append(output | {"data": data})
        identity = {"model_name": model.name, "model_version": model.version}
        head = to_json({**identity, "id": self._request_id or "", "outputs": outputs})
        if not blobs:
            return Response(head, media_type=JSON.decode())
        headers = {_HEADER_LENGTH.decode(): str(len(head))}
        return Response(b"".join([head, *blobs]), 200, headers, "application/octet-stream")

    @staticmethod
    def describe(error: HdenetError, message: str) -> tuple[object, int]:
        return {"error": message}, 400 if error.status == 422 else error.status


def model_metadata(model: LoadedModel) -> dict[str, object]:
    schema: Schema = model.schema
    return {
        "name": model.name,
        "versions": [model.version],
        "platform": "onnxruntime_onnx",
        "inputs": [
            {"name": c.name, "datatype": c.tensor_type, "shape": [-1]} for c in schema.columns
        ],
        "outputs": _output_specs(schema.target),
    }


def _output_specs(target: Target) -> list[dict[str, Any]]:
    specs = [("value", "FP64", [-1])]
    if target.classes:
        specs = [
            ("label", _LABEL_TYPES[type(target.classes[0])], [-1]),
            ("probabilities", "FP32", [-1, len(target.classes)]),
        ]
    specs.append(("warnings", "BYTES", [-1]))
    return [{"name": name, "datatype": kind, "shape": shape} for name, kind, shape in specs]


def _output_data(spec: dict[str, Any], predictions: Predictions, wanted: _Wanted) -> object:
    as_binary = wanted.as_binary
    if wanted.n_classes:
        ranked = _likeliest(predictions, wanted.n_classes)
        return b"".join(tensors.pack_strings(ranked)) if as_binary else ranked
    if spec["datatype"] != "BYTES":
        values = predictions.answers if spec["name"] == "label" else predictions.outputs.ravel()
        return values.tobytes() if as_binary else values
    texts, indices = list(map(str, predictions.target.classes)), predictions.chosen
    if spec["name"] == "warnings":
        texts = ["", *map("; ".join, predictions.warnings.values())]
        indices = np.zeros(len(predictions), np.intp)
        indices[list(predictions.warnings)] = range(1, len(texts))
    elements: Any = np.array(tensors.pack_strings(texts) if as_binary else texts, object)[indices]
    return b"".join(elements.tolist()) if as_binary else elements.tolist()


def _likeliest(predictions: Predictions, n_classes: int) -> list[str]:
    """As Triton writes them: `probability:index:label`."""
    labels = list(map(label_text, predictions.target.classes))
    order = np.argsort(-predictions.outputs, axis=1, kind="stable")[:, :n_classes]
    shares = np.take_along_axis(predictions.outputs, order, axis=1)
    pairs = zip(shares.ravel().tolist(), order.ravel().tolist(), strict=True)
    return [f"{share:f}:{i}:{labels[i]}" for share, i in pairs]


def _named(items: object, key: str) -> list[dict[str, Any]]:
    if not isinstance(items, list) or not all(
        isinstance(item, dict) and isinstance(item.get("name"), str) for item in items
    ):
        raise DataError(f'"{key}" must be a list of tensors, each with a "name"')
    return items


def _parameter(item: dict[str, Any], name: str, default: object = None) -> object:
    parameters = item.get("parameters")
    return parameters.get(name, default) if isinstance(parameters, dict) else default


def _split_binary(inputs: list[dict[str, Any]], data: memoryview) -> dict[int, memoryview]:
    pieces = {}
    for i, tensor in enumerate(inputs):
        size = _parameter(tensor, "binary_data_size")
        if size is not None:
            if not isinstance(size, int) or not 0 <= size <= len(data):
                raise HdenetError("a tensor's binary_data_size reaches past the body")
            pieces[i], data = data[:size], data[size:]
    if len(data):
        raise HdenetError(f"{len(data)} bytes of the body belong to no tensor")
    return pieces


def _asked(request: dict[str, Any], target: Target) -> tuple[str | None, dict[str, _Wanted]]:
    offered = [spec["name"] for spec in _output_specs(target)]
    all_binary = bool(_parameter(request, "binary_data_output"))
    outputs = {
        output["name"]: _Wanted(
            bool(_parameter(output, "binary_data", all_binary)), _n_classes(output, target)
        )
        for output in _named(request.get("outputs") or [], "outputs")
    }
    if unknown := outputs.keys() - set(offered):
        raise DataError(f"no output {listing(unknown)}; the model has {listing(offered)}")
    request_id = request.get("id")
    if not isinstance(request_id, str | None) or len(request_id or "") > _LONGEST_ID:
        raise DataError(f'"id" must be text of at most {_LONGEST_ID} characters')
    return request_id, outputs or dict.fromkeys(offered, _Wanted(all_binary))


def _n_classes(output: dict[str, Any], target: Target) -> int:
    count = _parameter(output, "classification", 0)
    if type(count) is not int or count < 0:
        raise DataError('"classification" must be a count of classes')
    if count and output["name"] != "probabilities":
        raise DataError('"classification" (class_count) applies to "probabilities" alone')
    return min(count, len(target.classes))
