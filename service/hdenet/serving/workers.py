"""What several workers share: the history of models, and the totals of their metrics.

Their parent keeps both in memory and talks to each through pipes. Files would be simpler, but a
temporary folder can be full, missing or cleaned.
"""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from hdenet.serving.history import History
from hdenet.serving.snapshot import Snapshot, add_up

_PATIENCE = 0.25  # seconds, after which a stuck worker's last snapshot stands in
_LONGEST_START = 300  # seconds, after which a worker that has not called is taken for dead
_REPORT, _RELOAD = "report", "reload"


@dataclass(eq=False)
class _Worker:
    orders: Connection
    snapshot: Snapshot = field(default_factory=Snapshot)
    has_reported: threading.Event = field(default_factory=threading.Event)


class Parent:
    """The parent's side. Each worker that is given it receives a `Link` in its place."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._workers: list[_Worker] = []
        self._dead = Snapshot()
        self._lock = threading.Lock()
        threading.Thread(target=self._keep_up, daemon=True).start()

    def __reduce__(self) -> tuple[Any, ...]:
        """uvicorn pickles an app's factory for each worker it starts, and offers no other hook."""
        (calls, their_calls), (orders, their_orders) = Pipe(), Pipe()
        theirs = their_calls, their_orders
        threading.Thread(target=self._answer, args=(calls, orders, theirs), daemon=True).start()
        return Link, theirs

    def totals(self) -> Snapshot:
        with self._lock:
            self._ask()
            return add_up([self._dead, *(worker.snapshot for worker in self._workers)])

    def reload(self) -> None:
        with self._lock:
            for worker in self._workers:
                with suppress(OSError):
                    worker.orders.send(_RELOAD)

    def _keep_up(self) -> None:
        """So that a worker that is killed takes at most a second of counts with it."""
        while True:
            time.sleep(1)
            with self._lock:
                self._ask()

    def _ask(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        asked = [worker for worker in self._workers if worker.has_reported.is_set()]
        for worker in asked:
            worker.has_reported.clear()
            with suppress(OSError):
                worker.orders.send(_REPORT)
        for worker in asked:
            worker.has_reported.wait(deadline - time.monotonic())

    def _answer(
        self, calls: Connection, orders: Connection, theirs: tuple[Connection, ...]
    ) -> None:
        calls.poll(_LONGEST_START)
        for end in theirs:  # the worker has its copies by now, and they must be the last
            end.close()
        threading.Thread(target=self._follow, args=(_Worker(orders),), daemon=True).start()
        with calls, suppress(EOFError, OSError):
            while True:
                method, arguments = calls.recv()
                calls.send(
                    getattr(self if method == "totals" else self.history, method)(*arguments)
                )

    def _follow(self, worker: _Worker) -> None:
        with self._lock:
            self._workers.append(worker)
        with suppress(EOFError, OSError):
            while True:
                worker.snapshot = worker.orders.recv()
                worker.has_reported.set()
        with self._lock, worker.orders:
            self._workers.remove(worker)
            self._dead = add_up([self._dead, worker.snapshot.after_death()])


class Link(History):
    """A worker's side. Once the parent is gone, it has only itself to go by."""

    def __init__(self, calls: Connection, orders: Connection) -> None:
        super().__init__()
        self._calls, self._orders = calls, orders
        self._lock = threading.Lock()

    def files(self) -> dict[str, bytes]:
        return self._call("files") or {}

    def has_served(self, name: str, version: str) -> bool:
        return bool(self._call("has_served", name, version))

    def add(self, name: str, version: str, data: bytes) -> None:
        self._call("add", name, version, data)

    def is_called_by_position(self, name: str) -> bool:
        return bool(self._call("is_called_by_position", name))

    def note_call_by_position(self, name: str) -> None:
        self._call("note_call_by_position", name)

    def unload(self, name: str) -> None:
        self._call("unload", name)

    def totals(self) -> Snapshot | None:
        totals: Snapshot | None = self._call("totals")
        return totals

    def obey(self, snapshot: Callable[[], Snapshot], reload: Callable[[], None]) -> None:
        """Runs for as long as the parent lives, and then stops this worker as SIGTERM does."""
        order = _REPORT
        try:
            with suppress(EOFError, OSError):
                while True:
                    if order == _RELOAD:
                        reload()
                    else:
                        self._orders.send(snapshot())
                    order = self._orders.recv()
        finally:  # after a fault too, so that the parent starts a worker that obeys
            signal.raise_signal(signal.SIGTERM)

    def _call(self, method: str, *arguments: object) -> Any:
        with self._lock, suppress(EOFError, OSError):
            self._calls.send((method, arguments))
            return self._calls.recv()
        return None
