"""The prediction routes. Each names its wire format, and all share `answer`."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from time import perf_counter
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from hdenet.api.access_log import record
from hdenet.api.body import departure, read_body
from hdenet.api.formats.annotation import Annotation
from hdenet.api.formats.base import ARROW, CSV, Format
from hdenet.api.formats.kserve_v1 import KserveV1
from hdenet.api.formats.mlflow import Mlflow
from hdenet.api.formats.native import Native
from hdenet.api.formats.open_inference import OpenInference
from hdenet.api.reply import PIECE_BYTES, LargeReply
from hdenet.api.schemas import ErrorReply, PredictQuery, PredictReply, parse_query
from hdenet.errors import HdenetError, InternalError
from hdenet.serving.service import Service

DEFAULT_PATH, NAMED_PATH = "/predict", "/models/{name}/predict"
_TABLES = {CSV.decode(): {"schema": {"type": "string"}}, ARROW.decode(): {}}

_ROUTES: dict[str, type[Format]] = {
    DEFAULT_PATH: Native,
    NAMED_PATH: Native,
    "/models/{name}/annotate": Annotation,
    "/v2/models/{name}/infer": OpenInference,
    "/v2/models/{name}/versions/{version}/infer": OpenInference,
    "/v1/models/{name}:predict": KserveV1,
    "/invocations": Mlflow,
    "/models/{name}/invocations": Mlflow,
}
_NO_QUERY = PredictQuery()
_ERRORS = {
    400: "The body or the query is malformed.",
    401: "The API key is absent or wrong.",
    404: "No such model.",
    408: "The upload stalled.",
    413: "The request is past a limit.",
    415: "The content type is not supported.",
    422: "A row cannot be scored.",
    503: "The server is overloaded; see Retry-After.",
}


async def answer(
    request: Request, service: Service, protocol: type[Format], names: Iterable[str]
) -> Response:
    """`names` are the route's own path parameters, without those of any mount above it."""
    started, headers = perf_counter(), dict(request.scope["headers"])
    model = None
    error: Exception | None = None
    try:
        model = service.registry.find(*map(request.path_params.get, names))
        query = parse_query(request.scope["query_string"])
        ticket = service.capacity.enter(explains=query.explain)
        try:
            job = protocol(headers, query, service.settings)
            job.body = await read_body(request, headers, service, ticket)
            body = job.body if service.is_following else b""  # the scorer frees it early
            response = await service.scorer.score(model, job, partial(departure, request))
        finally:
            service.capacity.leave(ticket)
        if len(response.body) > PIECE_BYTES:
            service.capacity.check_replies()
            response = LargeReply(response, service)
    except HdenetError as refusal:
        response, error = protocol.refuse(refusal), refusal.with_traceback(None)
    except Exception as fault:
        failure = InternalError("internal error; the log has it by request id")
        response, error = protocol.refuse(failure), fault
    request_id = record(response, headers, started, service.settings, model, error)
    if service.is_following and model and not error:
        service.follow(model, job, body, request_id.decode())
    return response


class PredictionRoute(APIRoute):
    """Skips FastAPI's dependency solving, which costs as much as scoring a row does.

    The endpoint's signature still declares the query, and `answer` validates it.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Included in another app, the route may have been given dependencies, such as a login.
        if scope["method"] != "POST" or self not in scope["app"].routes:
            return await super().handle(scope, receive, send)
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)
        return None


def add_routes(app: FastAPI, service: Service) -> None:
    responses: dict[int | str, dict[str, Any]] = {200: {"content": _TABLES}}
    responses |= {code: {"description": why, "model": ErrorReply} for code, why in _ERRORS.items()}
    for path, protocol in _ROUTES.items():
        app.router.add_api_route(
            path,
            _endpoint(service, protocol, re.findall(r"{(\w+)}", path)),
            methods=["POST"],
            route_class_override=PredictionRoute,
            include_in_schema=protocol is Native,
            tags=["predict"],
            response_model=PredictReply,
            response_description="One prediction for each row, in order.",
            responses=responses,
        )


def _endpoint(service: Service, protocol: type[Format], names: list[str]) -> Callable[..., Any]:
    async def predict(
        request: Request, _: Annotated[PredictQuery, Query()] = _NO_QUERY
    ) -> Response:
        return await answer(request, service, protocol, names)

    return predict
