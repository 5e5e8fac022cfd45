"""MLServer with no worker pool, metrics or debug log.

With the argument `catboost` it serves default CatBoost in place of the network.
"""

import asyncio
import sys

import orjson
import uvloop
from fastapi import Request, Response
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.handlers import custom_handler
from mlserver.types import InferenceResponse
from scoring import PORT, CatBoostModel, OnnxModel, as_rows


class Peer(MLModel):
    async def load(self):
        self.model = CatBoostModel() if "catboost" in sys.argv else OnnxModel()
        return True

    @custom_handler(rest_path="/predict")
    async def rows(self, request: Request) -> Response:
        rows = orjson.loads(await request.body())["rows"]
        reply = orjson.dumps({"predictions": as_rows(self.model.from_rows(rows))})
        return Response(reply, media_type="application/json")

    async def predict(self, payload):
        probabilities = self.model.from_columns(
            {tensor.name: tensor.data.root for tensor in payload.inputs}
        )
        output = NumpyCodec.encode_output("probabilities", probabilities)
        return InferenceResponse(model_name=self.name, outputs=[output])


async def serve():
    settings = Settings(
        host="127.0.0.1",
        http_port=PORT,
        grpc_port=0,
        debug=False,
        parallel_workers=0,
        metrics_endpoint=None,
        gzip_enabled=False,
    )
    await MLServer(settings).start([ModelSettings(name="model", implementation=Peer)])


asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
asyncio.run(serve())
