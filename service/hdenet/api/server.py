"""Starting uvicorn, with one worker or several."""

import errno
import functools
import gc
import logging.config
import os
import signal
import socket
import sys
import threading
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from hdenet.api.app import build_app
from hdenet.api.connection import IDLE_SECONDS, Connection
from hdenet.api.reply import PIECE_BYTES
from hdenet.errors import HdenetError
from hdenet.serving import logs, memory
from hdenet.serving.helper_process import HelperProcess
from hdenet.serving.history import History
from hdenet.serving.registry import with_default_model
from hdenet.serving.service import Service
from hdenet.serving.settings import MIB, Settings
from hdenet.serving.workers import Link, Parent


class _Workers(Multiprocess):
    def __init__(self, settings: Settings, history: History, listener: socket.socket) -> None:
        self._parent = Parent(history)
        worker = functools.partial(_worker_app, settings, self._parent)
        super().__init__(_config(worker, settings), [listener])

    def handle_hup(self) -> None:
        self._parent.reload()

    def terminate_all(self) -> None:
        """Left open here, the listener would queue connections that no worker is left to take."""
        super().terminate_all()
        for listener in self.sockets:
            listener.close()


class _OwnedService(Service):
    """A service that has its process to itself, and so may tune it and take its signals."""

    def __init__(self, settings: Settings, history: History) -> None:
        self._helper, self._history = HelperProcess(strict=settings.strict), history
        super().__init__(settings, history, self._helper)
        self.chores += [(1, functools.partial(memory.release, 1)), (60, memory.release)]

    def start(self) -> None:
        super().start()
        shut_down = signal.getsignal(signal.SIGTERM)

        def drain(number: int, frame: FrameType | None) -> None:
            """Drop readiness first, then let uvicorn's own handler start the shutdown."""
            self.is_draining = True
            if callable(shut_down):
                shut_down(number, frame)

        signal.signal(signal.SIGTERM, drain)
        _on_hangup(lambda *_: self.reload())
        if isinstance(link := self._history, Link):
            duties = self.exposition.snapshot, self.reload
            threading.Thread(target=link.obey, args=duties, daemon=True).start()
        logs.log.info("worker ready")

    def stop(self) -> None:
        super().stop()
        self._helper.close()


def serve(settings: Settings) -> None:
    _on_hangup(signal.SIG_IGN)  # the files are about to be read anyway
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # which `memory` can trim
    logging.config.dictConfig(logs.CONFIG)
    settings = with_default_model(settings)
    with _bind(settings) as listener:
        service = _OwnedService(settings, history := History())
        service.registry.check_loaded()
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        used = {model.compiled.session.provider for model in service.registry.models.values()}
        provider = " and ".join(sorted(used))
        logs.log.info(f"serving on {url} with {provider}", extra=logs.fields(url=url))
        if settings.workers == 1:
            config = _config(functools.partial(_tuned_app, service), settings)
            uvicorn.Server(config).run([listener])
        else:
            del service
            _Workers(settings, history, listener).run()


def _on_hangup(handler: Any) -> None:
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, handler)


def _worker_app(settings: Settings, link: Any) -> FastAPI:
    return _tuned_app(_OwnedService(settings, link))


def _tuned_app(service: Service) -> FastAPI:
    app = build_app(service, owns_process=True)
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
        timeout_keep_alive=IDLE_SECONDS,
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
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # or megabytes in the kernel hide a reader's headway
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, PIECE_BYTES // 2)
    return listener
