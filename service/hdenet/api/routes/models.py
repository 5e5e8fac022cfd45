"""What is being served, in our own terms and in the other protocols'."""

from typing import Any

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

from hdenet import __version__
from hdenet.api.formats.open_inference import model_metadata
from hdenet.serving.service import Service


def add_routes(app: FastAPI, service: Service) -> None:
    registry = service.registry
    absent: dict[int | str, dict[str, Any]] = {404: {"description": "Not served."}}
    inference: dict[str, Any] = {"tags": ["Open Inference Protocol"], "responses": absent}
    kserve: dict[str, Any] = {"tags": ["KServe v1"], "responses": absent}

    @app.get("/models", tags=["models"])
    def models() -> dict[str, Any]:
        """Every model being served, and the one that /predict uses."""
        described = [model.describe() for model in registry.models.values()]
        return {"default": service.settings.default_model, "models": described}

    @app.get("/models/{name}", tags=["models"], responses=absent)
    def model(name: str) -> dict[str, Any]:
        """A model's columns, classes, scores, version and provider, and an example row."""
        return registry.find(name).describe()

    @app.get("/version", tags=["MLflow"], response_class=PlainTextResponse)
    async def server_version() -> str:
        return __version__

    @app.get("/v1/models", **kserve)
    async def names() -> dict[str, list[str]]:
        return {"models": list(registry.models)}

    @app.get("/v2", **inference)
    async def server() -> dict[str, object]:
        return {"name": "hdenet", "version": __version__, "extensions": ["binary_tensor_data"]}

    @app.get("/v2/models/{name}", **inference)
    @app.get("/v2/models/{name}/versions/{version}", **inference)
    async def metadata(name: str, version: str | None = None) -> dict[str, object]:
        return model_metadata(registry.find(name, version))

    @app.get("/v1/models/{name}", **kserve)
    @app.get("/v2/models/{name}/ready", **inference)
    @app.get("/v2/models/{name}/versions/{version}/ready", **inference)
    async def model_ready(name: str, version: str | None = None) -> dict[str, object]:
        return {"name": registry.find(name, version).name, "ready": True}
