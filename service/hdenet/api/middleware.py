"""Pure ASGI middleware, which costs a request far less than `@app.middleware` does."""

import re
from time import perf_counter

from starlette.types import ASGIApp, Receive, Scope, Send

from hdenet.api.access_log import record
from hdenet.api.formats.base import Format
from hdenet.api.formats.kserve_v1 import KserveV1
from hdenet.api.formats.mlflow import Mlflow
from hdenet.api.formats.native import Native
from hdenet.api.formats.open_inference import OpenInference
from hdenet.errors import UnauthorizedError
from hdenet.serving.service import Service

_FORMATS: dict[str, type[Format]] = {
    "predict": Native,
    "annotate": Native,
    ":predict": KserveV1,
    "infer": OpenInference,
    "invocations": Mlflow,
}
_KEYLESS = re.compile(
    r"(/(healthz|readyz|ping|health|v2/health/(live|ready)|docs/?|favicon\.ico|static/.*|))?"
)


class StartService:
    """A mounted app gets no lifespan, so its first request starts the service."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._service.start()
        await self._app(scope, receive, send)


class RequireKey:
    """Guards every path but the probes and the static files."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._settings, self._keys = app, service.settings, service.keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers = perf_counter(), dict(scope["headers"])
        path, root = scope["path"], scope.get("root_path", "")
        if path == root or path.startswith(f"{root}/"):  # some servers leave the root out
            path = path.removeprefix(root)
        if self._has_key(headers) or _KEYLESS.fullmatch(path):
            return await self._app(scope, receive, send)
        verb = ":predict" if path.endswith(":predict") else path.rpartition("/")[2]
        protocol = _FORMATS.get(verb) if scope["method"] == "POST" else None
        error = UnauthorizedError("send the API key as `Authorization: Bearer` or `X-API-Key`")
        response = (protocol or Native).refuse(error)
        record(response, headers, started, self._settings, is_prediction=bool(protocol))
        return await response(scope, receive, send)

    def _has_key(self, headers: dict[bytes, bytes]) -> bool:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        offered = [headers.get(b"x-api-key", b""), token if scheme.lower() == b"bearer" else b""]
        return self._keys.accept(offered)
