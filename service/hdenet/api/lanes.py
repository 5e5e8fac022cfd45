"""Where a request's work runs, so that no kind of request holds up another.

Small requests stay on the event loop and are batched: a thread would cost more than their work.
Larger ones, the largest ones and explanations each have their own threads.
"""

import asyncio
import functools
import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from time import perf_counter
from typing import Any

from hdenet.api import metrics
from hdenet.api.admission import SMALL_BODY
from hdenet.api.batcher import MAX_BATCH_ROWS
from hdenet.api.intake import Intake
from hdenet.api.served import Served, threads_per_worker
from hdenet.api.settings import MIB, Settings
from hdenet.api.wire import ARROW, BusyError, Call, Codec, Reply
from hdenet.model.encoding import Encoded
from hdenet.model.predictions import Predictions
from hdenet.model.schema import Schema

_LIGHT_LOAD = 2 * MIB
"""With one core, threads only keep the loop responsive. It can do without below this backlog."""
_BULK_BODY = 5 * MIB
"""Parsing holds the interpreter, so a body larger than this is parsed in another process."""


class Lanes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        n_threads = threads_per_worker(settings)
        self._light_load = _LIGHT_LOAD if n_threads == 1 else 0
        self._medium = ThreadPoolExecutor(n_threads, "medium")
        self._bulk = ThreadPoolExecutor(1, "bulk")
        self._explaining = ThreadPoolExecutor(1, "explain")
        self._parser: ProcessPoolExecutor | None = None

    async def answer(
        self, codec: Codec, served: Served, call: Call, backlog: int, is_alone: bool
    ) -> Reply:
        """`backlog` is the bytes of all large bodies in flight."""
        started = perf_counter()
        decoded = None
        if (len(call.body) <= SMALL_BODY or backlog <= self._light_load) and not call.explain:
            encoded, echo = decoded = codec.decode(call, served.intake)
            metrics.DECODE.note(perf_counter() - started)
            if len(values := encoded.values) <= MAX_BATCH_ROWS:
                predictions = (
                    served.predict(values) if is_alone else await served.batcher.submit(values)
                )
                return _finish(codec, served, call, encoded, echo, predictions)
        lane = self._bulk if len(call.body) > _BULK_BODY else self._medium
        return await asyncio.get_running_loop().run_in_executor(
            self._explaining if call.explain and lane is self._medium else lane,
            functools.partial(self._answer_alone, codec, served, call, decoded, perf_counter()),
        )

    def close(self) -> None:
        for lane in (self._medium, self._bulk, self._explaining):
            lane.shutdown(wait=False, cancel_futures=True)
        if self._parser:
            self._parser.shutdown(cancel_futures=True)

    def _answer_alone(
        self,
        codec: Codec,
        served: Served,
        call: Call,
        decoded: tuple[Encoded, Any] | None,
        submitted: float,
    ) -> Reply:
        started = perf_counter()
        metrics.QUEUE.note(started - submitted)
        if decoded is None:
            if len(call.body) > _BULK_BODY and call.media_type != ARROW:
                decoded = self._decode_apart(codec, served, call)
            else:
                decoded = codec.decode(call, served.intake)
            metrics.DECODE.note(perf_counter() - started)
        call.body = b""
        encoded, echo = decoded
        return _finish(codec, served, call, encoded, echo, served.predict(encoded.values))

    def _decode_apart(self, codec: Codec, served: Served, call: Call) -> tuple[Encoded, Any]:
        if self._parser is None:
            self._parser = ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _start_parser
            )
        schema = served.model.schema.model_dump_json()
        try:
            return self._parser.submit(_decode, codec, schema, self._settings, call).result()
        except BrokenExecutor:
            self._parser = None
            raise BusyError("the process that parses large bodies died; retry") from None


def _finish(
    codec: Codec, served: Served, call: Call, encoded: Encoded, echo: Any, predictions: Predictions
) -> Reply:
    started = perf_counter()
    predictions = served.model.complete(predictions, encoded, explained=call.explain)
    if call.explain:
        metrics.EXPLAIN.note(perf_counter() - started)
        started = perf_counter()
    reply = codec.encode(predictions, served, call, echo)
    if encoded.n_blank_rows:
        reply.headers = [*reply.headers, (b"x-blank-rows", b"%d" % encoded.n_blank_rows)]
    metrics.ENCODE.note(perf_counter() - started)
    return reply


def _start_parser() -> None:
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
        _intakes[schema] = Intake(Schema.model_validate_json(schema), settings)
    return codec.decode(call, _intakes[schema])
