"""One worker's state, and its work between requests."""

import threading
from collections.abc import Callable
from pathlib import Path

from hdenet.serving.capacity import Capacity
from hdenet.serving.exposition import Exposition
from hdenet.serving.helper_process import HelperProcess
from hdenet.serving.logs import log
from hdenet.serving.registry import Registry
from hdenet.serving.scorer import Scorer
from hdenet.serving.settings import Settings


class Service:
    def __init__(
        self, settings: Settings, shared: Path | None = None, helper: HelperProcess | None = None
    ) -> None:
        """`shared` is the folder of several workers. Without a `helper`, threads parse all."""
        self.settings = settings
        self.registry = Registry(settings, shared)
        self.capacity = Capacity(settings)
        self.scorer = Scorer(settings, helper)
        self.exposition = Exposition(self.registry, settings, shared)
        self.is_draining = False
        self.chores: list[tuple[float, Callable[[], object]]] = [
            (settings.poll_interval, self.registry.refresh),
            (1, self.exposition.drift.publish),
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

    def stop(self) -> None:
        if self._stopped is not None:
            self._stopped.set()
            self._stopped = None
        self.scorer.executors.close()


def _repeat(seconds: float, chore: Callable[[], object], stopped: threading.Event) -> None:
    while not stopped.wait(seconds):
        try:
            chore()
        except Exception:
            log.exception("a periodic task failed and will run again")
