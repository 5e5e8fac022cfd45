"""Writing scored rows to Parquet in the background. A request only ever adds to a list."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hdenet.serving import metrics
from hdenet.serving.answered import Answered, Source
from hdenet.serving.log_folder import LogFile, LogFolder
from hdenet.serving.log_rows import log_tables
from hdenet.serving.logs import fields, log
from hdenet.serving.settings import MIB, Settings

_MOST_WAITING_BYTES, _GROUP_BYTES, _FILE_BYTES = 256 * MIB, 8 * MIB, 64 * MIB
_REQUEST_BYTES = 2048  # what holding one costs, besides its cells
_FILES_PER_LIMIT = 50


class _Waiting(NamedTuple):
    source: Source
    rows: "Answered | pa.Table"
    n_bytes: int


class PredictionLog:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = LogFolder(folder, settings.prediction_log_bytes)
        self._seconds, self._patience = settings.prediction_log_seconds, settings.shutdown_timeout
        self._file_bytes = min(_FILE_BYTES, settings.prediction_log_bytes // _FILES_PER_LIMIT)
        self._group_bytes = min(_GROUP_BYTES, self._file_bytes)
        self._waiting: deque[_Waiting] = deque()
        self._n_waiting_bytes, self._counting = 0, threading.Lock()
        self._n_new_bytes = 0
        self._wake, self._is_stopping = threading.Event(), False
        self._thread: threading.Thread | None = None
        self._file: LogFile | None = None
        self._n_file_rows, self._is_failing = 0, False
        self._written, self._dropped = map(metrics.LOG_ROWS.labels, ("written", "dropped"))

    def add(self, source: Source, rows: Answered | pa.Table, n_bytes: int) -> None:
        """Never waits for the disk. What there is no room for is dropped, and counted."""
        n_bytes += _REQUEST_BYTES
        with self._counting:
            has_room = self._n_waiting_bytes + n_bytes <= _MOST_WAITING_BYTES
            self._n_waiting_bytes += has_room * n_bytes
        if not has_room:
            self._dropped.inc(_n_rows(rows))
            return
        self._waiting.append(_Waiting(source, rows, n_bytes))
        self._n_new_bytes += n_bytes  # only paces the writer, so a race does no harm
        if self._n_new_bytes >= self._group_bytes:
            self._n_new_bytes = 0
            self._wake.set()

    def start(self) -> None:
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="prediction log", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Write what is left."""
        self._is_stopping = True
        self._wake.set()
        if self._thread:
            self._thread.join(self._patience)

    def _run(self) -> None:
        due, is_last = time.monotonic() + self._seconds, False
        while not is_last:
            self._wake.wait(max(0, due - time.monotonic()))
            self._wake.clear()
            is_last = self._is_stopping
            if is_due := is_last or time.monotonic() >= due:
                due = time.monotonic() + self._seconds
            self._write(is_due=is_due)

    def _write(self, *, is_due: bool) -> None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        self._n_file_rows += sum(_n_rows(rows) for _, rows, _ in taken)
        try:
            for source, table in _tables(taken):
                self._file = self._file or LogFile(self._folder.path)
                self._file.write(source, table)
            if self._file and (is_due or self._file.n_bytes >= self._file_bytes):
                n_bytes = self._file.publish()
                self._written.inc(self._n_file_rows)
                self._file, self._n_file_rows, self._is_failing = None, 0, False
                self._folder.make_room(n_bytes)
        except Exception as error:  # whatever went wrong, the next file may fare better
            self._give_up_file(error)
        with self._counting:
            self._n_waiting_bytes -= sum(n_bytes for *_, n_bytes in taken)

    def _give_up_file(self, error: Exception) -> None:
        if self._file:
            self._file.discard()
        self._dropped.inc(self._n_file_rows)
        if not self._is_failing:
            reason = str(error) if isinstance(error, OSError) else None
            log.error("prediction log not written", exc_info=error, extra=fields(reason=reason))
        self._file, self._n_file_rows, self._is_failing = None, 0, True


def _tables(taken: list[_Waiting]) -> Iterator[tuple[Source, pa.Table]]:
    """The shadow's rows come as tables already."""
    by_source: dict[tuple[str, str, bool], list[_Waiting]] = {}
    for each in taken:
        if _n_rows(each.rows):
            source = each.source
            by_source.setdefault((source.name, source.version, source.is_shadow), []).append(each)
    for waiting in by_source.values():
        source, parts = waiting[0].source, [each.rows for each in waiting]
        if source.is_shadow:
            yield source, pa.concat_tables(parts).combine_chunks()
        else:
            yield from ((source, table) for table in log_tables(source, parts))


def _n_rows(rows: Answered | pa.Table) -> int:
    return len(rows.values) if isinstance(rows, Answered) else len(rows)
