"""What is being served, in our own terms and in the other protocols'."""

from typing import Any

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

from hdenet import __version__
from hdenet.api.formats.open_inference import model_metadata
from hdenet.serving.service import Service


def add_routes(app: FastAPI, service: Service) -> None:
    registry = service.registry

    @app.get("/models", tags=["models"])
    def models() -> dict[str, Any]:
        """Every model being served, and the one that /predict uses."""
        described = [model.describe() for model in registry.models.values()]
        return {"default": service.settings.default_model, "models": described}

    @app.get("/models/{name}", tags=["models"], responses={404: {"description": "Not served."}})
    def model(name: str) -> dict[str, Any]:
        """A model's columns, classes, scores, version and provider, and an example row."""
        return registry.find(name).describe()

    @app.get("/version", include_in_schema=False, response_class=PlainTextResponse)
    async def server_version() -> str:
        return __version__

    @app.get("/v1/models", include_in_schema=False)
    async def names() -> dict[str, list[str]]:
        return {"models": list(registry.models)}

    @app.get("/v2", include_in_schema=False)
    async def server() -> dict[str, object]:
        return {"name": "hdenet", "version": __version__, "extensions": ["binary_tensor_data"]}

    @app.get("/v2/models/{name}", include_in_schema=False)
    @app.get("/v2/models/{name}/versions/{version}", include_in_schema=False)
    async def metadata(name: str, version: str | None = None) -> dict[str, object]:
        return model_metadata(registry.find(name, version))

    @app.get("/v1/models/{name}", include_in_schema=False)
    @app.get("/v2/models/{name}/ready", include_in_schema=False)
    @app.get("/v2/models/{name}/versions/{version}/ready", include_in_schema=False)
    async def model_ready(name: str, version: str | None = None) -> dict[str, object]:
        return {"name": registry.find(name, version).name, "ready": True}
