"""The FastAPI application: every route but the predictions, which the gateway answers."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from hdenet import __version__
from hdenet.api import open_inference, openapi
from hdenet.api.gateway import Gateway
from hdenet.api.service import Service
from hdenet.api.wire import BusyError, error_reply
from hdenet.errors import HdenetError

_STATIC = Path(__file__).parent / "static"
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
}


def create_app(service: Service) -> Gateway:
    app = FastAPI(title="hdenet", version=__version__, openapi_url=None, lifespan=service.running)
    app.include_router(_own_routes(service))
    app.include_router(_other_protocols_routes(service), include_in_schema=False)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html", headers=_PAGE_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(_STATIC / "docs.html", headers=_PAGE_HEADERS)

    @app.get("/openapi.json", include_in_schema=False)
    def schema() -> Response:
        return JSONResponse(openapi.document(app, service))

    @app.exception_handler(HdenetError)
    async def refuse(_: Request, error: HdenetError) -> Response:
        headers = {"retry-after": "1"} if isinstance(error, BusyError) else None
        return Response(error_reply(error).body, error.status, headers, "application/json")

    @app.exception_handler(HTTPException)
    async def refuse_route(request: Request, error: HTTPException) -> Response:
        status, message, headers = error.status_code, error.detail, error.headers
        if (
            request.url.path.endswith(("/predict", "/infer", "/invocations"))
            and request.method != "POST"
        ):
            status, message, headers = 405, "use POST", {"allow": "POST"}
        return JSONResponse({"error": message, "details": []}, status, headers)

    return Gateway(service, app)


def _own_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/models", tags=["models"])
    def models() -> dict[str, Any]:
        """Every model being served, and the one that /predict uses."""
        described = [served.describe() for served in service.registry.models.values()]
        return {"default": service.settings.default_model, "models": described}

    @router.get("/models/{name}", tags=["models"], responses={404: {"description": "Not served."}})
    def model(name: str) -> dict[str, Any]:
        """A model's columns, classes, scores, version and provider, and an example row."""
        return service.find(name).describe()

    @router.get("/healthz", tags=["operations"])
    async def live() -> dict[str, bool]:
        return {"live": True}

    @router.get("/readyz", tags=["operations"], responses={503: {"description": "Not ready."}})
    @router.get("/v2/health/ready", include_in_schema=False)
    @router.get("/ping", include_in_schema=False)
    @router.get("/health", include_in_schema=False)
    async def ready() -> dict[str, bool]:
        if not service.is_ready:
            raise BusyError("shutting down" if service.is_draining else "no model is loaded")
        return {"live": True, "ready": True}

    @router.get("/metrics", tags=["operations"], response_class=Response)
    def metrics() -> Response:
        """Prometheus metrics."""
        return Response(service.exposition.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def _other_protocols_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/v2")
    async def server() -> dict[str, object]:
        return {"name": "hdenet", "version": __version__, "extensions": ["binary_tensor_data"]}

    @router.get("/v2/health/live")
    async def live() -> dict[str, bool]:
        return {"live": True}

    @router.get("/v2/models/{name}")
    @router.get("/v2/models/{name}/versions/{version}")
    async def metadata(name: str, version: str | None = None) -> dict[str, object]:
        return open_inference.model_metadata(service.find(name, version))

    @router.get("/v2/models/{name}/ready")
    @router.get("/v2/models/{name}/versions/{version}/ready")
    async def model_ready(name: str, version: str | None = None) -> dict[str, object]:
        return {"name": service.find(name, version).name, "ready": True}

    return router
