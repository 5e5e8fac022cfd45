"""The ASGI entry: the key, request ids, and the prediction routes.

Predictions are answered here, because FastAPI's routing and middleware would cost a one-row
request more than scoring it does. Every other route goes on to FastAPI.
"""

import itertools
import re
import secrets
from time import perf_counter
from urllib.parse import parse_qs

from starlette.types import ASGIApp, Receive, Scope, Send

from hdenet.api import metrics
from hdenet.api.admission import DisconnectedError, Key
from hdenet.api.connection import Exchange
from hdenet.api.logs import fields, log
from hdenet.api.mlflow import Mlflow
from hdenet.api.native import Native
from hdenet.api.open_inference import OpenInference
from hdenet.api.service import Service
from hdenet.api.wire import Call, Codec, Headers, InternalError, Reply
from hdenet.errors import HdenetError, quote

_NATIVE, _OPEN_INFERENCE, _MLFLOW = Native(), OpenInference(), Mlflow()
_DEFAULT_ROUTES: dict[str, Codec] = {"/predict": _NATIVE, "/invocations": _MLFLOW}
_NAMED_ROUTES: list[tuple[re.Pattern[str], Codec]] = [
    (re.compile(r"/models/([^/]+)/predict"), _NATIVE),
    (re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer"), _OPEN_INFERENCE),
    (re.compile(r"/models/([^/]+)/invocations"), _MLFLOW),
]
_KEYLESS = re.compile(r"/(healthz|readyz|ping|health|v2/health/(live|ready)|docs|static/.*|)")
_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
_STATUS_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    503: [(b"retry-after", b"1")],
}
_FLAGS = {
    "explain": {"true": True, "1": True, "false": False, "0": False},
    "on_error": {"row": True, "request": False},
}


class Gateway:
    def __init__(self, service: Service, rest: ASGIApp) -> None:
        self._service, self._rest = service, rest
        self._key = Key(service.settings.key())
        self._ids = map((secrets.token_hex(4).encode() + b"-%x").__mod__, itertools.count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._rest(scope, receive, send)
        started, exchange = perf_counter(), Exchange(scope)
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = next(self._ids)
        route = _route(scope["path"]) if scope["method"] == "POST" else None
        codec = route[0] if route else _NATIVE
        served, columns = None, None
        try:
            if route or not _KEYLESS.fullmatch(scope["path"]):
                self._key.check(headers)
            if route is not None:
                served = self._service.find(*route[1:])
                call = _call(headers, scope["query_string"])
                reply = await self._service.answer(codec, served, call, exchange)
        except DisconnectedError:
            return None
        except HdenetError as error:
            reply = codec.refuse(error)
            columns = sorted({problem.column for problem in error.details if problem.column})
        except Exception:
            log.exception("request failed", extra=fields(request_id=request_id.decode()))
            reply = codec.refuse(InternalError("internal error; the log has it by request id"))
        else:
            if route is None:
                return await self._rest(scope, receive, send)

        model = served.name if served else metrics.NO_MODEL
        seconds = perf_counter() - started
        metrics.requests(model, reply.status).inc()
        if served and reply.status == 200:
            served.request_seconds.note(seconds)
        if self._service.settings.access_log or reply.status not in (200, 503):
            details = fields(
                request_id=request_id.decode(),
                model=model,
                status=reply.status,
                seconds=round(seconds, 6),
                columns=columns,
            )
            log.info("request", extra=details)
        return await exchange.send(reply.status, _headers(reply, request_id), reply.body)


def _route(path: str) -> tuple[Codec, str | None, str | None] | None:
    """The protocol, model name and version of a prediction route."""
    if codec := _DEFAULT_ROUTES.get(path):
        return codec, None, None
    for pattern, codec in _NAMED_ROUTES:
        if found := pattern.fullmatch(path):
            return codec, found[1], found[2] if pattern.groups > 1 else None
    return None


def _call(headers: dict[bytes, bytes], query_string: bytes) -> Call:
    if not query_string:
        return Call(headers)
    query = parse_qs(query_string.decode("latin_1"), keep_blank_values=True)
    flags = {}
    for name, meanings in _FLAGS.items():
        value = query[name][-1].lower() if name in query else None
        if value is not None and value not in meanings:
            raise HdenetError(f"{name} must be one of {', '.join(meanings)}, not {quote(value)}")
        flags[name] = value is not None and meanings[value]
    return Call(headers, explain=flags["explain"], keep_going=flags["on_error"], query=query)


def _headers(reply: Reply, request_id: bytes) -> Headers:
    return [
        (b"content-type", reply.content_type),
        (b"content-length", b"%d" % len(reply.body)),
        (b"x-request-id", request_id),
        *reply.headers,
        *_STATUS_HEADERS.get(reply.status, ()),
    ]
