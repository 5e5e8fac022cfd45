"""KServe's Python server, without validation, gRPC or request logs."""

import functools
import logging

import uvicorn
from kserve import InferOutput, InferRequest, InferResponse, Model, ModelServer
from scoring import CATEGORIES, PORT, OnnxModel, as_rows


class Peer(Model):
    def __init__(self):
        super().__init__("model")
        self.model, self.ready = OnnxModel(), True

    async def predict(self, payload, headers=None):
        if not isinstance(payload, InferRequest):
            return {"predictions": as_rows(self.model.from_rows(payload["instances"]))}
        columns = {tensor.name: tensor.as_numpy() for tensor in payload.inputs}
        for name in CATEGORIES:
            columns[name] = [
                x.decode() if isinstance(x, bytes) else x for x in columns[name].tolist()
            ]
        probabilities = self.model.from_columns(columns)
        output = InferOutput("probabilities", list(probabilities.shape), "FP32")
        output.set_data_from_numpy(probabilities, binary_data=True)
        return InferResponse(
            "1",
            self.name,
            [output],
            use_binary_outputs=True,
            requested_outputs=payload.request_outputs,
        )


def on_loopback(config, *arguments, **options):
    """KServe has no setting for its address or for uvicorn's access log."""
    make_config(config, *arguments, **options | {"host": "127.0.0.1", "access_log": False})


make_config = uvicorn.Config.__init__
uvicorn.Config.__init__ = functools.wraps(make_config)(on_loopback)
server = ModelServer(http_port=PORT, enable_grpc=False, enable_latency_logging=False)
logging.disable(logging.INFO)
server.start([Peer()])
