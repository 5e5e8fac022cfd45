"""A helper process for the bodies whose parsing would hold the server's interpreter."""

import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from hdenet.api.intake import Intake
from hdenet.api.settings import Settings
from hdenet.api.wire import BusyError, Call, Codec
from hdenet.model.review import Encoded
from hdenet.model.schema import Schema


class BulkParser:
    """Started on first use, for one thread at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: ProcessPoolExecutor | None = None

    def decode(self, codec: Codec, schema: Schema, call: Call) -> tuple[Encoded, Any]:
        if self._process is None:
            self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start)
        job = (codec, schema.model_dump_json(), self._settings, call)
        try:
            return self._process.submit(_decode, *job).result()
        except BrokenExecutor:
            self._process = None
            raise BusyError("the process that parses large bodies died; retry") from None

    def close(self) -> None:
        if self._process:
            self._process.shutdown(cancel_futures=True)


def _start() -> None:
    """Outlast the signals that start the server's drain, but never the server."""
    gc.freeze()
    gc.disable()  # parsing makes millions of containers, and no cycles but an error's
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()


_intakes: dict[str, Intake] = {}


def _decode(codec: Codec, schema: str, settings: Settings, call: Call) -> tuple[Encoded, Any]:
    gc.collect()
    if schema not in _intakes:
        _intakes.clear()
        _intakes[schema] = Intake(Schema.model_validate_json(schema), settings, takes_bulk=True)
    return codec.decode(call, _intakes[schema])
