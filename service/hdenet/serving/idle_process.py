"""A process that runs only when nothing else wants the core.

On a busy machine it may never get the time to end by itself, so it is killed. That rules out a
`ProcessPoolExecutor`, which waits for ever if its worker dies in the middle of a reply.
"""

import gc
import multiprocessing
import os
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from hdenet.serving.helper_process import ignore_stop_signals

Result = TypeVar("Result")


class IdleProcess:
    """It starts with the usual priority, so that it can get ready on a busy machine too."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_answer, args=(theirs,))
        with theirs:
            self._process.start()
        self._is_idle = False

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Raises what the function did, or `ChildProcessError` once the process is gone."""
        try:
            self._pipe.send((function, arguments))
            result = self._pipe.recv()
        except (EOFError, OSError):
            raise ChildProcessError from None
        if isinstance(result, Exception):
            raise result
        return cast(Result, result)

    def lower_priority(self) -> None:
        if not self._is_idle and hasattr(os, "SCHED_IDLE") and (pid := self._process.pid):
            with suppress(OSError):
                os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
        self._is_idle = True

    def kill(self) -> None:
        """From any thread."""
        self._process.kill()


def _answer(pipe: Connection) -> None:
    gc.freeze()
    ignore_stop_signals()
    with suppress(EOFError, OSError):  # the server is gone
        while True:
            pipe.send(_outcome(*pipe.recv()))


def _outcome(function: Callable[..., object], arguments: tuple[object, ...]) -> object:
    try:
        return function(*arguments)
    except Exception as error:
        return error
