"""MLServer with no worker pool, metrics or debug log. It takes one tensor for each column."""

import asyncio

import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse
from scoring import PORT, OnnxModel


class Peer(MLModel):
    async def load(self):
        self.model = OnnxModel()
        return True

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
