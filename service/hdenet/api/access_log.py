"""The last step of an answer: its common headers, its metrics and its line in the log."""

import itertools
import re
import secrets
from time import perf_counter

from fastapi import Response

from hdenet.errors import HdenetError
from hdenet.serving import metrics
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.logs import fields, log
from hdenet.serving.settings import Settings

_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
_new_ids = map((secrets.token_hex(4).encode() + b"-%x").__mod__, itertools.count())


def record(
    response: Response,
    headers: dict[bytes, bytes],
    started: float,
    settings: Settings,
    model: LoadedModel | None = None,
    error: Exception | None = None,
    *,
    is_prediction: bool = True,
) -> bytes:
    """Gives the request's id."""
    request_id = headers.get(b"x-request-id")
    if request_id is None or not _REQUEST_ID.fullmatch(request_id):
        request_id = next(_new_ids)
    response.raw_headers.append((b"x-request-id", request_id))
    name, status = model.name if model else metrics.NO_MODEL, response.status_code
    if status == 408 or (status != 200 and b"expect" in headers):  # the body may never come
        response.raw_headers.append((b"connection", b"close"))
    seconds = perf_counter() - started
    if is_prediction:
        metrics.requests(name, status).inc()
    if model and status == 200:
        model.request_seconds.note(seconds)
    if status == 500:
        log.error("request failed", exc_info=error, extra=fields(request_id=request_id.decode()))
    if settings.access_log or status not in (200, 503):
        problems = error.details if isinstance(error, HdenetError) else []
        details = fields(
            request_id=request_id.decode(),
            model=name,
            version=model and model.version,
            status=status,
            seconds=round(seconds, 6),
            columns=error and sorted({problem.column for problem in problems if problem.column}),
        )
        log.info("request", extra=details)
    return request_id
