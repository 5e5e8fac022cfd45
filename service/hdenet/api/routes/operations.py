"""The probes and the metrics."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from hdenet.errors import BusyError
from hdenet.serving.service import Service


def add_routes(app: FastAPI, service: Service) -> None:
    @app.get("/healthz", tags=["operations"])
    @app.get("/v2/health/live", tags=["Open Inference Protocol"])
    async def live() -> dict[str, bool]:
        return {"live": True}

    @app.get("/readyz", tags=["operations"], responses={503: {"description": "Not ready."}})
    @app.get("/v2/health/ready", tags=["Open Inference Protocol"])
    @app.get("/ping", tags=["MLflow"])
    @app.get("/health", tags=["MLflow"])
    async def ready() -> dict[str, bool]:
        if not service.is_ready:
            raise BusyError("shutting down" if service.is_draining else "no model is loaded")
        return {"live": True, "ready": True}

    @app.get("/metrics", tags=["operations"], response_class=Response)
    def metrics() -> Response:
        """Prometheus metrics."""
        return Response(service.exposition.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
