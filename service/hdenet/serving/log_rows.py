"""From answered requests to the prediction log's rows, many requests at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hdenet.cells.arrays import Cells, Floats, is_arrow
from hdenet.columns.base import Column, chained
from hdenet.model.predictions import label_text
from hdenet.model.ranges import USUAL_LEVEL
from hdenet.serving.answered import Answered, Source
from hdenet.tables.log_files import SCHEMA
from hdenet.tables.writing import as_text


def log_tables(source: Source, requests: Sequence[Answered]) -> Iterator[pa.Table]:
    alike: dict[object, list[Answered]] = {}
    for request in requests:
        alike.setdefault((request.level, *request.sent.kept), []).append(request)
    return (_Batch(source, each).table() for each in alike.values())


class _Batch:
    """Requests that keep the same columns, and ask for the same interval."""

    def __init__(self, source: Source, requests: list[Answered]) -> None:
        self._source, self._requests = source, requests
        self._values: Floats = np.concatenate([request.values for request in requests])
        self._n_rows = len(self._values)
        sizes = np.array([len(request.values) for request in requests])
        self._owners = np.arange(len(requests), dtype=np.int32).repeat(sizes)
        self._rows = np.arange(self._n_rows) - (sizes.cumsum() - sizes)[self._owners]
        self._places = None  # of the scored rows among all that were sent, if some failed
        if any(request.failed for request in requests):
            self._rows = np.concatenate([request.scored_rows() for request in requests])
            sizes += [len(request.failed) for request in requests]
            self._places = self._rows + (sizes.cumsum() - sizes)[self._owners]

    def table(self) -> pa.Table:
        source, requests, first = self._source, self._requests, np.zeros(self._n_rows, np.int32)
        microseconds = (1e6 * np.array([request.time for request in requests])).astype(np.int64)
        columns = {
            "time": microseconds[self._owners],
            "request_id": _coded(self._owners, [request.request_id for request in requests]),
            "row": self._rows,
            "model": _coded(first, [source.name]),
            "version": _coded(first, [source.version]),
            "is_shadow": np.full(self._n_rows, source.is_shadow),
            "kept": self._kept(),
            **self._inputs(source.card.table.graph_columns),
            **self._outputs(),
        }
        whole = [columns.get(f.name, pa.nulls(self._n_rows, f.type)) for f in SCHEMA]
        return pa.table(whole, schema=SCHEMA)

    def _kept(self) -> pa.Array:
        names = list(self._requests[0].sent.kept)
        texts = [self._texts([each.sent.kept[name] for each in self._requests]) for name in names]
        order = np.arange(len(names) * self._n_rows).reshape(len(names), self._n_rows).T.ravel()
        return self._map(names, pa.concat_arrays([*texts, pa.array([], pa.string())]).take(order))

    def _inputs(self, columns: Sequence[Column]) -> dict[str, pa.Array]:
        """A category that the model knows is written by its name, which costs far less."""
        numbers = [j for j, column in enumerate(columns) if column.IS_NUMBER]
        others = [j for j, column in enumerate(columns) if not column.IS_NUMBER]
        pools, codes = [pa.array([], pa.string())], np.empty((self._n_rows, len(others)))
        for k, j in enumerate(others):
            values, levels, start = self._values[:, j], columns[j].levels, sum(map(len, pools))
            pools.append(pa.array(levels, pa.string()))
            codes[:, k] = values + start
            unnamed = np.flatnonzero((values < 0) | (values >= len(levels)))
            if len(unnamed):
                texts = self._texts([each.sent.texts[k] for each in self._requests])
                pools.append(texts.take(unnamed).fill_null(""))
                codes[unnamed, k] = start + len(levels) + np.arange(len(unnamed))
        is_missing = np.isnan(codes).ravel()
        indices = np.where(is_missing, 0, codes.ravel()).astype(np.int32)
        cells = pa.array(self._values[:, numbers].ravel(), from_pandas=True)
        return {
            "input_numbers": self._map([columns[j].name for j in numbers], cells),
            "input_texts": self._map(
                [columns[j].name for j in others],
                _coded(pa.array(indices, mask=is_missing), pa.concat_arrays(pools)),
            ),
        }

    def _outputs(self) -> dict[str, Any]:
        target, parts = self._source.card.table.target, [r.predictions for r in self._requests]
        outputs = np.concatenate([part.outputs for part in parts])
        if target.classes:
            names = list(map(label_text, target.classes))
            chosen = np.concatenate([part.chosen for part in parts]).astype(np.int32)
            probabilities = self._map(names, pa.array(outputs.ravel()))
            return {"label": _coded(chosen, names), "probabilities": probabilities}
        found = {"value": outputs[:, 0]}
        if target.ranges and target.has_interval(level := self._requests[0].level or USUAL_LEVEL):
            quantiles = np.concatenate([part.quantiles for part in parts])
            found["low"], found["high"] = target.ranges.ends(outputs[:, 0], quantiles, level).T
            found["level"] = np.full(self._n_rows, level)
        return found

    def _texts(self, pieces: list[Cells]) -> pa.Array:
        """One column's scored cells, from each request's."""
        are_lists = not any(map(is_arrow, pieces))
        texts = as_text(chained(pieces)) if are_lists else pa.concat_arrays([*map(as_text, pieces)])
        return texts if self._places is None else texts.take(self._places)

    def _map(self, names: list[str], cells: pa.Array) -> pa.Array:
        """From each row's cells in turn."""
        offsets = np.arange(self._n_rows + 1, dtype=np.int32) * len(names)
        keys = _coded(np.tile(np.arange(len(names), dtype=np.int32), self._n_rows), names)
        return pa.MapArray.from_arrays(offsets, keys, cells)


def _coded(indices: "NDArray[np.int32] | pa.Array", texts: "list[str] | pa.Array") -> pa.Array:
    """Parquet takes a dictionary as it is, provided that no text is in it twice."""
    pool = pa.array(texts, pa.string()).dictionary_encode()
    if len(pool.dictionary) < len(pool):
        indices = pool.indices.take(indices)
    return pa.DictionaryArray.from_arrays(indices, pool.dictionary, safe=False)
