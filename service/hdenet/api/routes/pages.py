"""The page, /docs and their files. Every link in them is relative, so any prefix works."""

import functools
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from hdenet.api.routes.openapi import document
from hdenet.serving.service import Service

_STATIC = Path(__file__).parent.parent / "static"
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
}


def add_routes(app: FastAPI, service: Service) -> None:
    app.openapi = functools.partial(document, app, service)  # type: ignore[method-assign]
    files = StaticFiles(directory=_STATIC, packages=[("fastapi_swagger", "resources")])

    # A mount would lose its way under a server that leaves the root path out of the path.
    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str, request: Request) -> Response:
        return await files.get_response(name, request.scope)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html", headers=_PAGE_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(_STATIC / "docs.html", headers=_PAGE_HEADERS)

    @app.get("/docs/", include_in_schema=False)
    async def to_docs() -> Response:
        return RedirectResponse("../docs")

    @app.get("/favicon.ico", include_in_schema=False)
    async def icon() -> Response:
        return FileResponse(_STATIC / "icon.svg")

    @app.get("/openapi.json", include_in_schema=False)
    def schema(request: Request) -> Response:
        prefix = request.scope.get("root_path")
        return JSONResponse(app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))
