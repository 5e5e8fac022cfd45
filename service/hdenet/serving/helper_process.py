"""A helper process for the bodies whose parsing would hold the server's interpreter."""

import functools
import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from time import perf_counter
from typing import TypeVar

from hdenet.errors import BusyError
from hdenet.model.cell_checks import Encoded
from hdenet.model.encoding import Encoder
from hdenet.model.schema import Schema
from hdenet.serving import memory, metrics
from hdenet.serving.job import Job
from hdenet.serving.validation import RowValidator

Reply = TypeVar("Reply")


class HelperProcess:
    """Started on first use, for one thread at a time."""

    def __init__(self, *, strict: bool) -> None:
        self._strict = strict
        self._process: ProcessPoolExecutor | None = None

    def read(self, schema: Schema, job: Job[Reply]) -> Encoded:
        started = perf_counter()
        try:
            if self._process is None:
                self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start)
            work = self._process.submit(_read, job, schema.model_dump_json(), self._strict)
            self._process.submit(memory.release)
            copy, encoded = work.result()
        except OSError:  # no process or semaphore is to be had; slow probes beat a failed request
            self._process = None
            return _read(job, schema.model_dump_json(), self._strict)[1]
        except BrokenExecutor:
            self._process = None
            raise BusyError("the process that parses large bodies died; retry") from None
        vars(job).update(vars(copy))  # reading notes in a job what its reply needs
        metrics.DECODE.note(perf_counter() - started)
        return encoded

    def close(self) -> None:
        if self._process:
            self._process.shutdown(cancel_futures=True)


def ignore_stop_signals() -> None:
    """So that a process outlasts the signals that start the server's drain."""
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)


def _start() -> None:
    gc.freeze()
    gc.disable()  # parsing makes millions of containers, and no cycles but an error's
    ignore_stop_signals()

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()


def _read(job: Job[Reply], schema: str, strict: bool) -> tuple[Job[Reply], Encoded]:
    encoder, validator = _readers(schema, strict)
    rows = job.read(encoder, may_block=True)
    job.body = b""
    return job, validator.encode(rows, job.keep_going)


@functools.lru_cache(maxsize=1)
def _readers(text: str, strict: bool) -> tuple[Encoder, RowValidator]:
    encoder = Encoder(schema := Schema.model_validate_json(text))
    return encoder, RowValidator(schema, encoder, strict=strict)
