"""Calling functions in another process, which may die or be killed at any moment.

A `ProcessPoolExecutor` waits for ever if its worker dies in the middle of a reply.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar, cast

from hdenet.serving import memory

Result = TypeVar("Result")


class ChildProcess:
    """Started on first use, and again after it died. One thread at a time may call it."""

    def __init__(self, *, collects_between_calls: bool = False) -> None:
        self._collects_between_calls = collects_between_calls
        self._running: tuple[BaseProcess, Connection] | None = None
        self._lock = threading.Lock()
        self.is_closed = False

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Raises what the function did, or `ChildProcessError` if the process is gone."""
        with self._lock:
            if self.is_closed:
                raise ChildProcessError
            process, pipe = self._running = self._running or self._start()
        try:
            pipe.send((function, arguments))
            result = pipe.recv()
        except (EOFError, OSError):
            process.kill()
            self._running = None
            raise ChildProcessError from None
        if isinstance(result, Exception):
            raise result
        return cast(Result, result)

    def lower_priority(self) -> None:
        """From now on it runs only when nothing else wants the core."""
        if hasattr(os, "SCHED_IDLE") and self._running and (pid := self._running[0].pid):
            with suppress(OSError):
                os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))

    def close(self) -> None:
        """From any thread. It is killed, since it may never get the time to end by itself."""
        with self._lock:
            self.is_closed = True
            if running := self._running:
                running[0].kill()

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe()
        process = context.Process(target=_run, args=(theirs, self._collects_between_calls))
        with theirs:
            process.start()
        return process, pipe


def _run(pipe: Connection, collects_between_calls: bool) -> None:
    """Outlast the signals that start the server's drain, but never the server."""
    gc.freeze()
    if collects_between_calls:
        gc.disable()
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            _answer(pipe, *pipe.recv())
            if collects_between_calls:
                memory.release()


def _answer(
    pipe: Connection, function: Callable[..., object], arguments: tuple[object, ...]
) -> None:
    try:
        pipe.send(function(*arguments))
    except Exception as error:
        pipe.send(error)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
