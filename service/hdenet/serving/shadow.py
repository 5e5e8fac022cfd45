"""Having a second model score the default model's traffic, with the time that is to spare.

A request only ever adds to a list. A thread hands that list to a process of the lowest priority,
which parses the bodies again, since the shadow's columns may differ.
"""

import operator
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hdenet.serving import metrics, shadow_scoring
from hdenet.serving.answered import Answered
from hdenet.serving.child_process import ChildProcess
from hdenet.serving.job import Job
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.logs import fields, log
from hdenet.serving.registry import Registry
from hdenet.serving.settings import MIB, Settings
from hdenet.serving.shadow_scoring import Compared, Originals, Waiting

if TYPE_CHECKING:
    from hdenet.serving.prediction_log import PredictionLog

_TURN_SECONDS, _LAST_TURN_SECONDS = 0.05, 5.0
_MOST_WAITING_BYTES, _REQUEST_BYTES = 32 * MIB, 2048
_BUSIEST = 0.85
"""Of this worker's share of the cores. A container's quota takes no notice of priorities."""


class Shadow:
    def __init__(
        self,
        name: str,
        settings: Settings,
        registry: Registry,
        prediction_log: "PredictionLog | None",
        *,
        has_process: bool,
    ) -> None:
        self._name, self._settings, self._registry = name, settings, registry
        self._log, self._process = prediction_log, ChildProcess() if has_process else None
        self._waiting: deque[Waiting] = deque()
        self._n_added_bytes = self._n_done_bytes = 0  # each is changed by one thread
        self._spare_seconds = 0.0
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self._sent_version: str | None = None
        self._said: object = None
        self._scored, self._failed, self._shed = (
            metrics.SHADOW_ROWS.labels(name, outcome) for outcome in ("scored", "failed", "shed")
        )
        self._agreeing = metrics.SHADOW_AGREEING.labels(name)
        self._differences = metrics.SHADOW_DIFFERENCE.labels(name)

    def add(self, model: LoadedModel, job: Job[Any], body: bytes, answered: Answered) -> None:
        n_added_bytes = self._n_added_bytes + len(body) + _REQUEST_BYTES
        if self._spare_seconds < 0 or n_added_bytes - self._n_done_bytes > _MOST_WAITING_BYTES:
            self._shed.inc(len(answered.values))
        else:
            self._n_added_bytes = n_added_bytes
            self._waiting.append((model, job, body, answered))

    def start(self) -> None:
        self._stopped, self._sent_version = threading.Event(), None
        self._thread = threading.Thread(target=self._run, name="shadow", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """What is waiting gets a little time."""
        self._stopped.set()
        if self._thread:
            self._thread.join(_LAST_TURN_SECONDS)
        if self._process:
            self._process.close()

    def _run(self) -> None:
        share, is_last = _BUSIEST * self._settings.n_threads, False
        self._spare_seconds = share
        while not is_last:
            started, used = time.monotonic(), time.process_time()
            is_last = self._stopped.wait(_TURN_SECONDS)
            elsewhere = self._take_turn() * bool(self._process)
            spare = share * (time.monotonic() - started) - (time.process_time() - used) - elsewhere
            self._spare_seconds = min(share, max(-share / 4, self._spare_seconds + spare))

    def _take_turn(self) -> float:
        """Gives the processor time that the scoring took."""
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        n_rows, seconds = sum(len(answered.values) for *_, answered in taken), 0.0
        try:
            if (shadow := self._registry.models.get(self._name)) is None:
                self._failed.inc(n_rows)
            elif taken or shadow.version != self._sent_version:
                found = self._compared(shadow, Originals.of(taken))
                self._count(shadow, found, n_rows)
                seconds = found.seconds * bool(taken)
        except Exception as error:  # the shadow must go on, and harm nothing
            if self._process and self._process.is_closed:
                return 0.0
            if isinstance(error, ChildProcessError):
                self._sent_version = None
            self._failed.inc(n_rows)
            self._say_once(type(error), "the shadow failed", exc_info=error)
            self._stopped.wait(1)
        self._n_done_bytes += sum(len(body) + _REQUEST_BYTES for _, _, body, _ in taken)
        return seconds

    def _compared(self, shadow: LoadedModel, requests: list[Originals]) -> Compared:
        call: Callable[..., Any] = self._process.call if self._process else operator.call
        if self._sent_version != shadow.version:
            data = shadow.compiled.session.data
            call(shadow_scoring.load, shadow.name, data, self._settings.strict)
            self._sent_version = shadow.version
        found: Compared = call(shadow_scoring.compare, requests, bool(self._log))
        if self._process and requests:  # the first ones also import what reads and logs them
            self._process.lower_priority()
        return found

    def _count(self, shadow: LoadedModel, found: Compared, n_rows: int) -> None:
        if self._log:
            for table in found.tables:
                self._log.add(shadow.source._replace(is_shadow=True), table, table.nbytes)
        self._differences.count(found.differences)
        self._agreeing.inc(found.n_agreeing)
        self._failed.inc(n_rows - len(found.differences))
        self._scored.inc(len(found.differences))
        if n_rows > len(found.differences):
            details = fields(model=shadow.name, version=shadow.version, columns=found.columns)
            self._say_once(shadow.version, "the shadow cannot score some rows", extra=details)

    def _say_once(self, about: object, message: str, **details: Any) -> None:
        if about != self._said:
            self._said = about
            log.warning(message, **details)
