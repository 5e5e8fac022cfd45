"""FastAPI's own OpenTelemetry support, turned on by the standard `OTEL_` variables."""

import os
from collections.abc import MutableMapping
from importlib.util import find_spec
from typing import Any

from fastapi.telemetry import TelemetryConfig

from hdenet.api.schemas import parse_query
from hdenet.errors import HdenetError
from hdenet.serving.logs import log

_ENDPOINTS = [f"OTEL_EXPORTER_OTLP_{kind}ENDPOINT" for kind in ("", "TRACES_", "METRICS_")]
_CHATTER = "/healthz", "/readyz", "/metrics", "/ping", "/health", "/health/live", "/health/ready"


def telemetry(*, owns_process: bool) -> TelemetryConfig:
    """Its logs stay off, since an exception's text may quote a cell."""
    is_wanted = any(map(os.getenv, _ENDPOINTS)) and os.getenv("OTEL_SDK_DISABLED") != "true"
    if is_wanted and find_spec("opentelemetry.sdk") is None:
        log.warning('OpenTelemetry needs its extra; in a clone, run: pip install ".[otel]"')
        is_wanted = False
    if owns_process and not is_wanted:  # or FastAPI would ask after it for every request
        return {"tracing": False, "metrics": False, "logs": False}
    if owns_process and "service.name" not in os.getenv("OTEL_RESOURCE_ATTRIBUTES", ""):
        os.environ["OTEL_SERVICE_NAME"] = os.getenv("OTEL_SERVICE_NAME") or "hdenet"
    return {"auto_configure": is_wanted, "logs": False, "exclude": _is_excluded}


def _is_excluded(scope: MutableMapping[str, Any]) -> bool:
    """A span holds the query, and one that is not valid may be a row sent in the wrong place."""
    try:
        parse_query(scope.get("query_string", b""))
    except HdenetError:
        return True
    return bool(scope.get("path", "").endswith(_CHATTER))
