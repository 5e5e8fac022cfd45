"""Where a request's work runs, so that no kind of request holds up another.

Small requests stay on the event loop and are batched: a thread would cost more than their work.
Larger ones, the largest ones and explanations each have their own threads.
"""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

from hdenet.api import metrics
from hdenet.api.batcher import MAX_BATCH_ROWS
from hdenet.api.bulk_parser import BulkParser
from hdenet.api.intake import BULK_BODY, BulkTextError
from hdenet.api.served import Served, threads_per_worker
from hdenet.api.settings import Settings
from hdenet.api.wire import Call, Codec, Reply
from hdenet.model.predictions import Predictions
from hdenet.model.review import Encoded

_INLINE_BODY = 128 << 10
"""Even a body of the slowest cells, written-out dates, then holds the loop only briefly."""


class Lanes:
    def __init__(self, settings: Settings) -> None:
        self._medium = ThreadPoolExecutor(threads_per_worker(settings), "medium")
        self._bulk = ThreadPoolExecutor(1, "bulk")
        self._explaining = ThreadPoolExecutor(1, "explain")
        self._parser = BulkParser(settings)

    async def answer(self, codec: Codec, served: Served, call: Call, is_alone: bool) -> Reply:
        started = perf_counter()
        decoded = None
        if len(call.body) <= _INLINE_BODY and not call.explain:
            encoded, echo = decoded = codec.decode(call, served.intake)
            metrics.DECODE.note(perf_counter() - started)
            if len(values := encoded.values) <= MAX_BATCH_ROWS:
                predictions = (
                    served.predict(values) if is_alone else await served.batcher.submit(values)
                )
                return _finish(codec, served, call, encoded, echo, predictions)
        lane = self._bulk if len(call.body) > BULK_BODY else self._medium
        return await asyncio.get_running_loop().run_in_executor(
            self._explaining if call.explain and lane is self._medium else lane,
            functools.partial(self._answer_alone, codec, served, call, decoded, perf_counter()),
        )

    def close(self) -> None:
        for lane in (self._medium, self._bulk, self._explaining):
            lane.shutdown(wait=False, cancel_futures=True)
        self._parser.close()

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
            try:
                decoded = codec.decode(call, served.intake)
            except BulkTextError:
                decoded = self._parser.decode(codec, served.model.schema, call)
            metrics.DECODE.note(perf_counter() - started)
        call.body = b""
        encoded, echo = decoded
        return _finish(codec, served, call, encoded, echo, served.predict(encoded.values))


def _finish(
    codec: Codec, served: Served, call: Call, encoded: Encoded, echo: Any, predictions: Predictions
) -> Reply:
    started = perf_counter()
    predictions = served.model.complete(predictions, encoded, explained=call.explain)
    if call.explain:
        metrics.EXPLAIN.note(perf_counter() - started)
        started = perf_counter()
    reply = codec.encode(predictions, served, call, echo)
    if skipped := encoded.skipped:
        n_others = sum(skipped.get(kind, 0) for kind in ("header", "totals", "footer"))
        counts = {b"x-blank-rows": skipped.get("blank"), b"x-skipped-rows": n_others}
        reply.headers = [*reply.headers, *((name, b"%d" % n) for name, n in counts.items() if n)]
    metrics.ENCODE.note(perf_counter() - started)
    return reply
