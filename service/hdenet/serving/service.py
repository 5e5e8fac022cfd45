"""One worker's state, and its work between requests."""

import threading
from collections.abc import Callable
from functools import partial

from hdenet.serving.capacity import Capacity
from hdenet.serving.exposition import Exposition
from hdenet.serving.helper_process import HelperProcess
from hdenet.serving.history import History
from hdenet.serving.logs import log
from hdenet.serving.registry import Registry
from hdenet.serving.scorer import Scorer
from hdenet.serving.settings import Settings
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
        self.registry = Registry(settings, history or History())
        self.capacity = Capacity(settings)
        self.scorer = Scorer(settings, helper)
        link = history if isinstance(history, Link) else None
        self.exposition = Exposition(self.registry, settings, link)
        self.is_draining = False
        self.chores: list[tuple[float, Callable[[], object]]] = [
            (settings.poll_interval, self.registry.refresh),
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

    def reload(self) -> None:
        """Read every model file again, in the background."""
        threading.Thread(
            target=partial(self.registry.refresh, everything=True), daemon=True
        ).start()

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
