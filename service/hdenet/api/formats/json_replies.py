"""Predictions as JSON.

A reply is mostly the same text around different numbers. Filling a template for each class is
three times as fast as building a dict for each row.
"""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import orjson

from hdenet.cells.arrays import Cells, as_objects
from hdenet.model.predictions import Explanations, Predictions, label_text
from hdenet.serving.loaded_model import LoadedModel

_SLICE_NUMBERS = 1 << 15  # written at once, so that a thread never holds the interpreter long
_WITH_INTERVAL = [b'{"value":%b,"low":%b,"high":%b}']
_KEPT = msgspec.json.Encoder(enc_hook=str)


def write_json(predictions: Predictions, model: LoadedModel, kept: Mapping[str, Cells]) -> bytes:
    if (writer := _writers.get(model)) is None:
        writer = _writers[model] = _Writer(model)
    return writer.write(predictions, kept)


class _Writer:
    def __init__(self, model: LoadedModel) -> None:
        target = model.schema.target
        self._classes = target.classes
        self._identity = orjson.dumps({"model": model.name, "version": model.version})[:-1]
        slots = b",".join(_literal(label_text(label)) + b":%b" for label in target.classes)
        self._templates = [
            b'{"label":' + _literal(label) + b',"probabilities":{' + slots + b"}}"
            for label in target.classes
        ] or [b'{"value":%b}']

    def write(self, predictions: Predictions, kept: Mapping[str, Cells]) -> bytes:
        outputs, templates = predictions.outputs, self._templates
        if predictions.interval is not None:
            outputs, templates = np.hstack([outputs, predictions.interval]), _WITH_INTERVAL
        rows = list(map(templates.__getitem__, predictions.chosen.tolist()))
        for row, notes in predictions.warnings.items():
            rows[row] = rows[row][:-1] + b',"warnings":' + _literal(notes) + b"}"
        if predictions.explanations:
            for row, template in enumerate(rows):
                explanation = _literal(self._explanation(predictions.explanations, row))
                rows[row] = template[:-1] + b',"explanation":' + explanation + b"}"
        for row, problem in predictions.errors.items():
            unused_slots = b"%.0b" * outputs.shape[1]
            rows[row] = _literal({"error": problem.describe()}) + unused_slots
        if kept:
            rows = [
                b'{"kept":%b,%b' % (cells, row[1:])
                for cells, row in zip(_kept(kept), rows, strict=True)
            ]

        step = _SLICE_NUMBERS // outputs.shape[1] + 1
        pieces = []
        for start in range(0, len(rows), step):
            flat = outputs[start : start + step].ravel()
            numbers = orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
            pieces.append(b",".join(rows[start : start + step]) % tuple(numbers))
        return b'%b,"predictions":[%b]}' % (self._identity, b",".join(pieces))

    def _explanation(self, explanations: Explanations, row: int) -> dict[str, object]:
        label = {"label": self._classes[explanations.explained[row]]} if self._classes else {}
        contributions = {name: c[row].item() for name, c in explanations.contributions.items()}
        baseline = explanations.baselines[row].item()
        return {**label, "baseline": baseline, "contributions": contributions}


_writers: WeakKeyDictionary[LoadedModel, _Writer] = WeakKeyDictionary()


def _kept(kept: Mapping[str, Cells]) -> list[bytes]:
    """Each row's object. msgspec takes what orjson does not, such as integers of any length."""
    rows = [
        dict(zip(kept, row, strict=True))
        for row in zip(*map(as_objects, kept.values()), strict=True)
    ]
    return _KEPT.encode_lines(rows).replace(b"%", b"%%").split(b"\n")[:-1]


def _literal(value: object) -> bytes:
    return orjson.dumps(value).replace(b"%", b"%%")
