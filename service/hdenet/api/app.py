"""Putting the FastAPI app together."""

import os
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from hdenet import __version__
from hdenet.api.formats.native import Native
from hdenet.api.middleware import RequireKey, StartService
from hdenet.api.routes import models, operations, pages, predict
from hdenet.api.telemetry import telemetry
from hdenet.errors import HdenetError
from hdenet.serving.registry import with_default_model
from hdenet.serving.service import Service
from hdenet.serving.settings import Settings


def create_app(model: str | os.PathLike[str] | None = None, **settings: Any) -> FastAPI:
    """The app of `hdenet serve`, for a model file or a folder of them.

    `settings` are the command's options, as in `max_rows=1000`. Any that is not given comes from
    its `HDENET_` variable, or is the default.
    """
    service = Service(with_default_model(Settings.of(model=model, **settings)))
    service.registry.check_loaded()
    app = build_app(service, owns_process=False)
    app.add_middleware(StartService, service)
    weakref.finalize(app, service.stop)  # a mounted app gets no lifespan to end it
    return app


def build_app(service: Service, *, owns_process: bool) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        try:
            yield
        finally:  # a second Ctrl+C cancels this task
            service.stop()

    app = FastAPI(
        title="hdenet",
        version=__version__,
        openapi_url=None,
        lifespan=lifespan,
        telemetry=telemetry(owns_process=owns_process),
    )
    for routes in (predict, operations, models, pages):  # tried in this order
        routes.add_routes(app, service)
    if service.keys.are_required:
        app.add_middleware(RequireKey, service)

    @app.exception_handler(HdenetError)
    async def refuse(_: Request, error: HdenetError) -> Response:
        return Native.refuse(error)

    @app.exception_handler(HTTPException)
    async def refuse_route(_: Request, error: HTTPException) -> Response:
        content = {"error": error.detail, "details": []}
        return JSONResponse(content, error.status_code, error.headers)

    return app
