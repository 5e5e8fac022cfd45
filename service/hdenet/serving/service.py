"""One worker's state, and its work between requests."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from hdenet.serving.answered import Answered
from hdenet.serving.capacity import Capacity
from hdenet.serving.exposition import Exposition
from hdenet.serving.helper_process import HelperProcess
from hdenet.serving.history import History
from hdenet.serving.job import Job
from hdenet.serving.keys import Keys
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.logs import log
from hdenet.serving.registry import Registry
from hdenet.serving.scorer import Scorer
from hdenet.serving.settings import Settings
from hdenet.serving.shadow import Shadow
from hdenet.serving.workers import Link


class Service:
    def __init__(
        self,
        settings: Settings,
        history: History | None = None,
        helper: HelperProcess | None = None,
    ) -> None:
        """One of several workers has a `Link` for its history. With no `helper`, threads parse."""
        self.settings = settings
        self.keys = Keys(settings)
        self.registry = Registry(settings, history or History())
        self.capacity = Capacity(settings)
        self.scorer = Scorer(settings, helper)
        link = history if isinstance(history, Link) else None
        self.exposition = Exposition(self.registry, self.keys, settings, link)
        self._log, self._shadow = None, None
        if settings.prediction_log:
            from hdenet.serving.prediction_log import PredictionLog  # which needs pyarrow

            self._log = PredictionLog(settings.prediction_log, settings)
        if settings.shadow:
            arguments = settings.shadow, settings, self.registry, self._log
            self._shadow = Shadow(*arguments, has_process=helper is not None)
        self._followers = [each for each in (self._shadow, self._log) if each]
        self.is_following = bool(self._followers)
        self.is_draining = False
        self.chores: list[tuple[float, Callable[[], object]]] = [
            (settings.poll_interval, self.registry.refresh),
            (settings.poll_interval, self.keys.refresh),
            (1, self.exposition.count),
            (1, self.capacity.publish),
        ]
        """What to run, and every how many seconds."""
        self._stopped: threading.Event | None = None

    @property
    def is_ready(self) -> bool:
        return bool(self.registry.models) and not self.is_draining

    def start(self) -> None:
        """Start the chores, unless they are running. They need no event loop."""
        if self._stopped is None:
            self._stopped = threading.Event()
            for chore in self.chores:
                threading.Thread(target=_repeat, args=(*chore, self._stopped), daemon=True).start()
            for follower in self._followers:
                follower.start()

    def follow(self, model: LoadedModel, job: Job[Any], body: bytes, request_id: str) -> None:
        """Hand an answered request to the prediction log and the shadow. Neither makes it wait."""
        (encoded, predictions), sent = job.scored, job.sent
        failed, level = sorted(encoded.errors), job.extras.interval
        answered = Answered(
            time.time(), request_id, sent, encoded.values, predictions, failed, level
        )
        if self._log:
            n_bytes = len(body) + encoded.values.nbytes + predictions.outputs.nbytes
            self._log.add(model.source, answered, n_bytes + sent.n_spelt_bytes)
        if self._shadow and model.name == self.settings.default_model:
            self._shadow.add(model, job, body, answered)

    def reload(self) -> None:
        """Read every model file again, in the background."""
        threading.Thread(
            target=partial(self.registry.refresh, everything=True), daemon=True
        ).start()

    def stop(self) -> None:
        if self._stopped is not None:
            self._stopped.set()
            self._stopped = None
            for follower in self._followers:  # the shadow first, since it adds to the log
                follower.stop()
        self.scorer.executors.close()


def _repeat(seconds: float, chore: Callable[[], object], stopped: threading.Event) -> None:
    while not stopped.wait(seconds):
        try:
            chore()
        except Exception:
            log.exception("a periodic task failed and will run again")
