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
# The host's own table may be wrong: Windows often has .js as text/plain, which browsers refuse.
_CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}


def add_routes(app: FastAPI, service: Service) -> None:
    app.openapi = functools.partial(document, app, service)  # type: ignore[method-assign]
    files = StaticFiles(directory=_STATIC, packages=[("fastapi_swagger", "resources")])

    # A mount would lose its way under a server that leaves the root path out of the path.
    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str, request: Request) -> Response:
        response = await files.get_response(name, request.scope)
        response.headers["content-type"] = _content_type(name)
        return response

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return _file("index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return _file("docs.html")

    @app.get("/docs/", include_in_schema=False)
    async def to_docs() -> Response:
        return RedirectResponse("../docs")

    @app.get("/favicon.ico", include_in_schema=False)
    async def icon() -> Response:
        return _file("icon.svg")

    @app.get("/openapi.json", include_in_schema=False)
    def schema(request: Request) -> Response:
        prefix = request.scope.get("root_path")
        return JSONResponse(app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


def _file(name: str) -> Response:
    return FileResponse(_STATIC / name, headers=_PAGE_HEADERS, media_type=_content_type(name))


def _content_type(name: str) -> str:
    return _CONTENT_TYPES.get(Path(name).suffix, "application/octet-stream")
