"""The shadow's own work: scoring requests again, and measuring how far its answers differ."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.errors import HdenetError
from hdenet.model.cell_checks import Encoded
from hdenet.model.compiled import CompiledModel
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.targets import Target
from hdenet.serving.answered import Answered, Source
from hdenet.serving.job import Job
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.validation import RowValidator
from hdenet.tables.chunk import Rows

if TYPE_CHECKING:
    import pyarrow as pa

_AGREEING_VALUES = 0.1  # of the labels' spread

Waiting = tuple[LoadedModel, Job[Any], bytes, Answered]
"""The default model, and a request's job, body and answer."""

_loaded = threading.local()


class Original(NamedTuple):
    """A request, and what the default model answered."""

    job: Job[Any]
    table_order: tuple[str, ...] | None
    """The default model's columns, if the rows came without names."""
    time: float
    request_id: str
    predictions: Predictions
    failed: Sequence[int]


class Originals(NamedTuple):
    """Requests of one form, in the few large pieces that are quick to send to a process."""

    job: Job[Any]
    table_order: tuple[str, ...] | None
    requests: list[tuple[dict[bytes, bytes], bytes, float, str, Sequence[int], int]]
    """Headers, body, time, id, failed rows, and the number of scored ones."""
    predictions: Predictions

    @classmethod
    def of(cls, waiting: Iterable[Waiting]) -> list["Originals"]:
        alike: dict[object, list[Waiting]] = {}
        for each in waiting:
            job = each[1]
            alike.setdefault((each[0], type(job), id(job.query), job.is_by_position), []).append(
                each
            )
        return list(map(cls._joined, alike.values()))

    @classmethod
    def _joined(cls, alike: list[Waiting]) -> "Originals":
        model, first, *_ = alike[0]
        return cls(
            first.again({}, b""),
            model.compiled.encoder.table_order if first.is_by_position else None,
            [(j.headers, body, *a[:2], a.failed, len(a.values)) for _, j, body, a in alike],
            Predictions.joined([answered.predictions for *_, answered in alike]),
        )

    def each(self) -> Iterator[Original]:
        parts = self.predictions.split(request[-1] for request in self.requests)
        for (headers, body, at, name, failed, _), part in zip(self.requests, parts, strict=True):
            yield Original(self.job.again(headers, body), self.table_order, at, name, part, failed)


@dataclass
class Compared:
    differences: Floats = field(default_factory=lambda: np.empty(0))
    """One for each row that both models scored."""
    n_agreeing: int = 0
    columns: list[str] = field(default_factory=list)
    """Those for which rows failed."""
    tables: list["pa.Table"] = field(default_factory=list)
    """For the prediction log."""
    seconds: float = 0.0


def load(name: str, data: bytes, strict: bool) -> None:
    _loaded.model = model = CompiledModel(data, "cpu", n_threads=1)
    _loaded.validator = RowValidator(model.schema, model.encoder, strict=strict)
    _loaded.source = Source(name, model.version, model.card, is_shadow=True)


def compare(batches: list[Originals], is_logged: bool) -> Compared:
    started, model, found = time.thread_time(), _loaded.model, Compared()
    read, columns = _read([r for b in batches for r in b.each()], model, _loaded.validator)
    if read:
        whole = model.predict(np.concatenate([encoded.values for _, encoded in read]))
        parts = whole.split(len(encoded.values) for _, encoded in read)
        answers = [_answered(*each, part) for each, part in zip(read, parts, strict=True)]
        _measure([request for request, _ in read], answers, found)
        if is_logged:
            from hdenet.serving.log_rows import log_tables

            found.tables = list(log_tables(_loaded.source, [a for a in answers if len(a.values)]))
    found.columns, found.seconds = sorted(columns), time.thread_time() - started
    return found


def _read(
    requests: list[Original], model: CompiledModel, validator: RowValidator
) -> tuple[list[tuple[Original, Encoded]], set[str]]:
    """Those that the shadow can read, and the columns that it cannot."""
    parsed: list[tuple[Original, Rows]] = []
    problems, task = [], model.schema.target.task
    for request in requests:
        is_in_order = request.table_order in (None, model.encoder.table_order)
        try:
            if is_in_order and request.predictions.target.task == task:
                parsed.append((request, request.job.read(model.encoder, may_block=True)))
        except HdenetError as error:
            problems += error.details
    encoded = None
    with suppress(HdenetError):
        encoded = validator.encode_each([(rows, True) for _, rows in parsed])
    if encoded is None:
        encoded = [validator.encode(rows, True) for _, rows in parsed]
    problems += [problem for each in encoded for problem in each.errors.values()]
    read = [(request, each) for (request, _), each in zip(parsed, encoded, strict=True)]
    return read, {problem.column for problem in problems if problem.column}


def _answered(request: Original, encoded: Encoded, predictions: Predictions) -> Answered:
    """With the caller's threshold and level, where they mean the same to the shadow."""
    extras, target = request.job.extras, predictions.target
    if extras.threshold is not None and _positive(target) == _positive(request.predictions.target):
        predictions.apply_threshold(extras.threshold)
    level = extras.interval if extras.interval and target.has_interval(extras.interval) else None
    failed, sent = sorted(encoded.errors), request.job.sent
    return Answered(
        request.time, request.request_id, sent, encoded.values, predictions, failed, level
    )


def _positive(target: Target) -> object:
    return None if target.positive is None else target.classes[target.positive]


def _measure(requests: list[Original], answers: list[Answered], found: Compared) -> None:
    by_version: dict[int, list[tuple[Predictions, Predictions]]] = {}
    for request, answer in zip(requests, answers, strict=True):
        live, own = request.predictions, answer.predictions
        if request.failed or answer.failed:
            rows = np.arange(len(live) + len(request.failed))
            own = own.take(~np.isin(answer.scored_rows(), request.failed))
            live = live.take(~np.isin(np.setdiff1d(rows, request.failed), answer.failed))
        by_version.setdefault(id(live.target), []).append((live, own))
    for pairs in by_version.values():
        differences, agree = _differences(*map(Predictions.joined, zip(*pairs, strict=True)))
        found.differences = np.append(found.differences, differences)
        found.n_agreeing += int(agree.sum())


def _differences(live: Predictions, own: Predictions) -> tuple[Floats, np.ndarray[Any, Any]]:
    """The probability that is placed elsewhere, or the gap as a share of the labels' spread."""
    if not live.target.classes:
        gaps = np.abs(live.outputs - own.outputs)[:, 0] / live.target.scale
        return gaps, gaps <= _AGREEING_VALUES
    names = {label_text(label): i for i, label in enumerate(live.target.classes)}
    places = np.array([names.get(label_text(label), -1) for label in own.target.classes])
    shared = np.minimum(own.outputs[:, places >= 0], live.outputs[:, places[places >= 0]])
    return (1 - shared.sum(axis=1, dtype=np.float64)).clip(0), places[own.chosen] == live.chosen
