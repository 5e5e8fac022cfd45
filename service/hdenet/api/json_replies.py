"""Predictions as JSON.

A reply is mostly the same text around different numbers. Filling a template for each class is
three times as fast as building a dict for each row.
"""

import orjson

from hdenet.model.predictions import Explanations, Predictions, label_text
from hdenet.model.schema import Target

_SLICE_NUMBERS = 1 << 15  # written at once, so that a thread never holds the interpreter long


class JsonWriter:
    def __init__(self, target: Target) -> None:
        self._classes = target.classes
        slots = b",".join(_literal(label_text(label)) + b":%b" for label in target.classes)
        self._templates = [
            b'{"label":' + _literal(label) + b',"probabilities":{' + slots + b"}}"
            for label in target.classes
        ] or [b'{"value":%b}']

    def predictions(self, predictions: Predictions) -> bytes:
        """The items of the `predictions` list."""
        outputs = predictions.outputs
        rows = list(map(self._templates.__getitem__, predictions.chosen.tolist()))
        for row, notes in predictions.warnings.items():
            rows[row] = rows[row][:-1] + b',"warnings":' + _literal(notes) + b"}"
        if predictions.explanations:
            for row, template in enumerate(rows):
                explanation = _literal(self._explanation(predictions.explanations, row))
                rows[row] = template[:-1] + b',"explanation":' + explanation + b"}"
        for row, problem in predictions.errors.items():
            unused_slots = b"%.0b" * outputs.shape[1]
            rows[row] = _literal({"error": problem.describe()}) + unused_slots

        step = _SLICE_NUMBERS // outputs.shape[1] + 1
        pieces = []
        for start in range(0, len(rows), step):
            flat = outputs[start : start + step].ravel()
            numbers = orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
            pieces.append(b",".join(rows[start : start + step]) % tuple(numbers))
        return b",".join(pieces)

    def _explanation(self, explanations: Explanations, row: int) -> dict[str, object]:
        label = {"label": self._classes[explanations.explained[row]]} if self._classes else {}
        contributions = {name: c[row].item() for name, c in explanations.contributions.items()}
        baseline = explanations.baselines[row].item()
        return {**label, "baseline": baseline, "contributions": contributions}


def _literal(value: object) -> bytes:
    return orjson.dumps(value).replace(b"%", b"%%")
