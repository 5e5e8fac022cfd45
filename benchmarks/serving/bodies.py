"""The same rows as each server's request, and the first probability in its reply."""

import json
import struct
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tests.interfaces import ARROW, as_arrow

LENGTH = "inference-header-content-length"
INFER = "/v2/models/model/infer"


@dataclass
class Request:
    path: str
    body: bytes
    headers: dict[str, str]

    def raw(self) -> bytes:
        headers = {"host": "127.0.0.1", "content-length": len(self.body), **self.headers}
        lines = [f"POST {self.path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        return "\r\n".join(lines).encode() + self.body


def _json(path: str, content: dict) -> Request:
    return Request(path, json.dumps(content).encode(), {"content-type": "application/json"})


def _tensor(column: pd.Series) -> dict:
    datatype = {"f": "FP64", "i": "INT64"}.get(column.dtype.kind, "BYTES")
    return {"name": column.name, "shape": [len(column)], "datatype": datatype}


def rows(frame: pd.DataFrame) -> Request:
    return _json("/predict", {"rows": frame.to_dict("records")})


def instances(frame: pd.DataFrame) -> Request:
    return _json("/v1/models/model:predict", {"instances": frame.to_dict("records")})


def json_tensors(frame: pd.DataFrame) -> Request:
    return _json(
        INFER, {"inputs": [_tensor(frame[n]) | {"data": frame[n].tolist()} for n in frame]}
    )


def binary_tensors(frame: pd.DataFrame) -> Request:
    inputs, blobs = [], []
    for name in frame:
        tensor, blob = _tensor(frame[name]), frame[name].to_numpy().tobytes()
        if tensor["datatype"] == "BYTES":
            blob = b"".join(struct.pack("<I", len(text)) + text.encode() for text in frame[name])
        inputs.append(tensor | {"parameters": {"binary_data_size": len(blob)}})
        blobs.append(blob)
    outputs = [{"name": "probabilities", "parameters": {"binary_data": True}}]
    head = json.dumps({"inputs": inputs, "outputs": outputs}).encode()
    headers = {"content-type": "application/octet-stream", LENGTH: str(len(head))}
    return Request(INFER, head + b"".join(blobs), headers)


def arrow(frame: pd.DataFrame) -> Request:
    body = as_arrow(pa.Table.from_pandas(frame, preserve_index=False))
    return Request("/predict", body, {"content-type": ARROW, "accept": ARROW})


def first_probability(response) -> float:
    response.raise_for_status()
    if response.headers.get("content-type") == ARROW:
        return pa.ipc.open_stream(response.content).read_all()[1][0].as_py()
    if LENGTH in response.headers:
        return float(np.frombuffer(response.content, "<f4", 1, int(response.headers[LENGTH]))[0])
    reply = response.json()
    if "outputs" in reply:
        return next(o for o in reply["outputs"] if o["name"] == "probabilities")["data"][0]
    return next(iter(reply["predictions"][0]["probabilities"].values()))
