"""Starting uvicorn, with one worker or several."""

import errno
import functools
import gc
import logging.config
import os
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from hdenet.api import logs
from hdenet.api.app import create_app
from hdenet.api.connection import Connection
from hdenet.api.gateway import Gateway
from hdenet.api.registry import choose_default
from hdenet.api.service import Service
from hdenet.api.settings import MIB, Settings
from hdenet.errors import HdenetError
from hdenet.model import file
from hdenet.model.providers import choose_provider

_KEEP_ALIVE_SECONDS = 75  # longer than load balancers keep theirs, so they close first


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        """Left open here, the listener would queue connections that no worker is left to take."""
        super().terminate_all()
        for listener in self.sockets:
            listener.close()


def serve(settings: Settings) -> None:
    logging.config.dictConfig(logs.CONFIG)
    settings.key()
    provider = choose_provider(settings.device)
    if not settings.model.is_dir():
        file.read(settings.model)
    settings = settings.model_copy(update={"default_model": choose_default(settings)})
    with _bind(settings) as listener, tempfile.TemporaryDirectory(prefix="hdenet-") as folder:
        shared = Path(folder) if settings.workers > 1 else None
        service = Service(settings, shared)
        failures = service.registry.failures
        if settings.default_model in failures or not service.registry.models:
            raise failures.get(settings.default_model or "") or next(iter(failures.values()))
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        logs.log.info(f"serving on {url} with {provider}", extra=logs.fields(url=url))
        if shared is None:
            uvicorn.Server(_config(functools.partial(_tuned_app, service), settings)).run(
                [listener]
            )
        else:
            del service
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # the workers read it on import
            worker = functools.partial(_worker_app, settings, shared)
            _Workers(_config(worker, settings), [listener]).run()


def _worker_app(settings: Settings, shared: Path) -> Gateway:
    return _tuned_app(Service(settings, shared))


def _tuned_app(service: Service) -> Gateway:
    app = create_app(service)
    # A request makes many short-lived containers and no cycles: collect seldom, and skip the rest.
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.001)  # how long a busy thread keeps the event loop waiting
    # glibc hands freed memory back unless it has seen a larger block freed. Faulting the same
    # pages in again would cost a large request a tenth of its time.
    bytes(8 * MIB)
    return app


def _config(factory: Any, settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=settings.workers,
        http=functools.partial(Connection, settings),  # type: ignore[arg-type]
        ws="none",
        lifespan="on",
        log_config=logs.CONFIG,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_lame_duck=settings.drain_delay,
        timeout_graceful_shutdown=settings.shutdown_timeout,
        timeout_worker_healthcheck=30,
    )


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        advice = "; choose another with --port" if error.errno == errno.EADDRINUSE else ""
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise HdenetError(
            f"cannot listen on {settings.host}:{settings.port}: {reason}{advice}"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
