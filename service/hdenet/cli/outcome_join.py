"""Joining a prediction log to labels by id, in DuckDB, in parts that each fit in memory."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hdenet.cells.arrays import Cells, Floats
from hdenet.errors import HdenetError
from hdenet.tables.writing import as_text

REQUEST_ID = "request_id"

_SETTINGS = {"memory_limit": "256MB", "threads": 2, "preserve_insertion_order": False}
_INSERTED_ROWS, _PART_CELLS = 100_000, 600_000
_OUTPUTS = ["label", "probabilities", "value", "low", "high", "level"]
_IDENTITY = ["time", "request_id", "row", "model", "version", "is_shadow"]
# As a spreadsheet or pandas may have left it: with spaces around it, or as 7.0.
_ID = r"nullif(regexp_replace(trim(id), '^(-?\d+)\.0+$', '\1'), '')"


@contextmanager
def joining() -> Iterator["Join"]:
    """Its files hold ids, labels and outputs, and are private and removed at the end."""
    with tempfile.TemporaryDirectory(prefix="hdenet-") as folder:
        settings: dict[str, Any] = _SETTINGS | {"autoinstall_known_extensions": False}
        try:
            with duckdb.connect(Path(folder) / "join.db", config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield Join(connection)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise HdenetError(f"the join ran out of room: {error}") from None


class Join:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._db, self._tables = connection, set[str]()
        self._n_labels = self._n_logged = 0

    def add_labels(self, ids: Cells, labels: Sequence[Floats]) -> None:
        """`labels` has the same labels as each kind of model numbers them."""
        places = self._n_labels + np.arange(len(ids))
        self._n_labels += len(ids)
        rows = pa.table(
            {"id": as_text(ids), "place": places, **{f"y{i}": y for i, y in enumerate(labels)}}
        )
        numbered = ", ".join(f"y{i}" for i in range(len(labels)))
        self._insert("labels", rows, f"{_ID} AS id, place, [{numbered}] AS y")

    def add_log(self, paths: Sequence[Path], on: str, is_kept: bool, versions: list[str]) -> None:
        waiting: list[pa.RecordBatch] = []
        n_waiting = 0
        for batch in _batches(paths, on, is_kept):
            waiting.append(batch.filter(pc.is_in(batch["version"], pa.array(versions))))
            if (n_waiting := n_waiting + len(waiting[-1])) >= _INSERTED_ROWS:
                self._add_logged(waiting)
                waiting, n_waiting = [], 0
        if waiting:
            self._add_logged(waiting)

    def has_rows(self) -> bool:
        return self._n_logged > 0

    def models(self) -> list[dict[str, Any]]:
        """Each version in each role, in the order in which they began."""
        found = self._query(
            """SELECT model, version, is_shadow, min(time) AS first, max(time) AS last,
                count(*) AS n_logged, count(*) - count(id) AS n_without_id, mode(level) AS level
            FROM log GROUP BY ALL ORDER BY first, is_shadow, model, version"""
        )
        return list(found.to_pylist())

    def examples(self) -> list[str | None]:
        """An id from the log, and one that has a label. None where there is no such id."""
        tables = "log", "labels WHERE NOT isnan(y[1])"
        return [self._query(f"SELECT min(id) FROM {table}")[0][0].as_py() for table in tables]

    def parts(self, n_outputs: int) -> Iterator[tuple[pa.Table, dict[str, int]]]:
        """Each version's first prediction for each id, with its last label; and the labels' counts.

        An id is in one part alone, so a part is a random sample.
        """
        n_parts = math.ceil(max(self._n_logged * max(2, n_outputs), self._n_labels) / _PART_CELLS)
        for part in range(n_parts):
            own = f"hash % {n_parts} = {part}"
            self._db.execute(
                f"""CREATE OR REPLACE TEMP TABLE known AS
                SELECT id, arg_max(y, place) AS y, count(*) AS n, min(y[1]) < max(y[1]) AS conflicts
                FROM labels WHERE {own} AND id IS NOT NULL AND NOT isnan(y[1]) GROUP BY id"""
            )
            counts = self._query(
                f"""SELECT count(*) AS n_ids, sum(n - 1)::BIGINT AS n_repeated,
                    count(*) FILTER (conflicts) AS n_conflicting,
                    count(*) FILTER (logged.id IS NULL) AS n_unmatched
                FROM known LEFT JOIN (SELECT DISTINCT id FROM log WHERE {own}) logged USING (id)"""
            )
            rows = self._query(
                f"""WITH first AS (
                    SELECT *, count(*) OVER same - 1 AS n_repeats FROM log
                    WHERE {own} AND id IS NOT NULL
                    WINDOW same AS (PARTITION BY id, model, version, is_shadow)
                    QUALIFY row_number() OVER (same ORDER BY time, origin) = 1
                )
                SELECT first.* EXCLUDE (id), y FROM first LEFT JOIN known USING (id)
                ORDER BY origin, time"""
            )
            yield rows, {name: n or 0 for name, n in counts.to_pylist()[0].items()}

    def _add_logged(self, batches: list[pa.RecordBatch]) -> None:
        rows = pa.Table.from_batches(batches)
        self._n_logged += len(rows)
        self._insert(
            "log",
            rows,
            f"""{_ID} AS id, epoch_us(time) AS time, hash(time, request_id, "row") AS origin,
            model, version, is_shadow, label, map_values(probabilities) AS probabilities,
            value, low, high, level""",
        )

    def _insert(self, name: str, rows: pa.Table, columns: str) -> None:
        start = f"INSERT INTO {name}" if name in self._tables else f"CREATE TABLE {name} AS"
        self._tables.add(name)
        self._db.register("new", rows)
        self._db.execute(f"{start} SELECT *, hash(id) AS hash FROM (SELECT {columns} FROM new)")
        self._db.unregister("new")

    def _query(self, query: str) -> pa.Table:
        return self._db.sql(query).to_arrow_table()


def _batches(paths: Sequence[Path], on: str, is_kept: bool) -> Iterator[pa.RecordBatch]:
    """With the column `id`, and without the inputs."""
    for path in paths:
        with suppress(FileNotFoundError), pq.ParquetFile(path) as file:  # the service removes some
            names = [*_IDENTITY, *_OUTPUTS, *["kept"] * is_kept]
            for batch in file.iter_batches(_INSERTED_ROWS // 2, columns=names, use_threads=False):
                ids = pc.map_lookup(batch["kept"], on, "first") if is_kept else batch[REQUEST_ID]
                yield batch.select([*_IDENTITY, *_OUTPUTS]).append_column("id", ids)
