"""Calls a server with other projects' clients, in their own environment. Prints what each got."""

import asyncio
import json
import sys

import httpx
import numpy as np
import pandas as pd
import tritonclient.http as triton
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from mlflow.deployments import PredictionsResponse
from mlflow.pyfunc.scoring_server import CONTENT_TYPE_PARQUET
from mlflow.pyfunc.scoring_server.client import ScoringServerClient
from mlflow.utils.proto_json_utils import dump_input_data

url, frame = sys.argv[1], pd.DataFrame(json.loads(sys.argv[2]))
arrays = {name: frame[name].to_numpy(object if name == "colour" else float) for name in frame}
datatypes = {name: "BYTES" if name == "colour" else "FP64" for name in frame}
found = {}

client = triton.InferenceServerClient(url.removeprefix("http://"))
assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("planted")  # noqa: PT018
found["inputs"] = [tensor["name"] for tensor in client.get_model_metadata("planted")["inputs"]]
for way, options in {
    "binary": {},
    "json": {},
    "gzip": {"request_compression_algorithm": "gzip"},
}.items():
    inputs = [triton.InferInput(name, [len(frame)], datatypes[name]) for name in frame]
    for tensor, array in zip(inputs, arrays.values(), strict=True):
        tensor.set_data_from_numpy(array, binary_data=way != "json")
    result = client.infer("planted", inputs, **options)
    found[f"triton {way}"] = result.as_numpy("probabilities").tolist()
    found["labels"] = [label.decode() for label in result.as_numpy("label")]

ranked = client.infer(
    "planted", inputs, outputs=[triton.InferRequestedOutput("probabilities", class_count=1)]
)
found["ranked"] = [text.decode() for (text,) in ranked.as_numpy("probabilities")]


async def call_kserve():
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await client.is_server_ready(url) and await client.is_server_live(url)  # noqa: PT018
    assert await client.is_model_ready(url, "planted")
    for way in ("binary", "json"):
        inputs = [InferInput(name, [len(frame)], datatypes[name]) for name in frame]
        for tensor, array in zip(inputs, arrays.values(), strict=True):
            tensor.set_data_from_numpy(array, binary_data=way == "binary")
        response = await client.infer(url, InferRequest("planted", inputs), model_name="planted")
        found[f"kserve {way}"] = response.get_output_by_name("probabilities").as_numpy().tolist()
    await client.close()
    client = InferenceRESTClient(RESTConfig(protocol="v1"))
    assert await client.is_model_ready(url, "planted")
    rows = json.loads(sys.argv[2])
    for way, instances in {"named": rows, "lists": [list(row.values()) for row in rows]}.items():
        response = await client.infer(url, {"instances": instances}, model_name="planted")
        found[f"labels of kserve v1, {way}"] = response["predictions"]
    await client.close()


asyncio.run(call_kserve())

for way, data in {
    "frame": frame,
    "columns": {name: np.array(frame[name]) for name in frame},
}.items():
    body = dump_input_data(data, params={"predict_method": "predict_proba"})
    reply = httpx.post(
        f"{url}/invocations", content=body, headers={"content-type": "application/json"}
    )
    found[f"mlflow {way}"] = (
        PredictionsResponse.from_json(reply.text).get_predictions().values.tolist()
    )

scoring = ScoringServerClient(*url.removeprefix("http://").split(":"))
scoring.ping()
found["version"] = scoring.get_version()
reply = httpx.post(
    f"{url}/invocations", content=frame.to_parquet(), headers={"content-type": CONTENT_TYPE_PARQUET}
)
found["labels of mlflow, parquet"] = reply.json()["predictions"]

print(json.dumps(found))
