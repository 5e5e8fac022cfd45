"""A model file, opened: the scoring code that every interface shares."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from hdenet.cells.arrays import Floats
from hdenet.columns.base import Inputs
from hdenet.cores import usable_cores
from hdenet.errors import ModelFileError
from hdenet.model import file
from hdenet.model.cell_checks import Encoded
from hdenet.model.encoding import Encoder
from hdenet.model.examples import background
from hdenet.model.explanations import explain
from hdenet.model.extras import NO_EXTRAS, Extras
from hdenet.model.inputs import InputMaker
from hdenet.model.predictions import Predictions
from hdenet.model.providers import Device
from hdenet.model.schema import Card
from hdenet.model.session import Session

_FEW_ROWS = 2048  # the inputs of more are made a part at a time, on several cores


class CompiledModel:
    def __init__(self, data: bytes, device: Device = "auto", n_threads: int | None = None) -> None:
        self.version = file.version(data)
        self.session = Session(data, n_threads or usable_cores())
        try:
            self.card = Card.model_validate_json(self.session.metadata.get(file.CARD_KEY, ""))
        except ValidationError as error:
            raise ModelFileError(
                f"the model's card is damaged: {error.errors()[0]['msg']}"
            ) from None
        self.format = int(self.session.metadata[file.FORMAT_KEY])
        self.schema = self.card.table
        self.encoder = Encoder(self.schema)
        self.inputs = InputMaker(self.encoder.layout)
        self.session.use(device, self.made_up_inputs)
        self._exposure = self.schema.exposure_position
        self._n_outputs = self.session.run(self.made_up_inputs(1), 1).shape[1]  # also warms it up

    @classmethod
    def open(cls, path: Path, device: Device = "auto") -> "CompiledModel":
        return cls(file.read(path), device)

    def made_up_inputs(self, n_rows: int) -> Inputs:
        """For comparing providers: rows like those of training, after one that is all missing."""
        values = background(self.schema, n_rows)
        values[0] = np.nan
        return self.inputs(values)

    def predict(self, values: Floats) -> Predictions:
        exposures = None if self._exposure is None else values[:, self._exposure]
        if len(values) > _FEW_ROWS:
            raw = self.session.run_made(lambda rows: self.inputs(values[rows]), len(values))
        elif len(values):
            raw = self.session.run(self.inputs(values), len(values))
        else:
            raw = np.empty((0, self._n_outputs), np.float32)
        return Predictions.of(self.schema.target, raw, exposures)

    def score(self, encoded: Encoded, extras: Extras = NO_EXTRAS) -> Predictions:
        extras.check(self.schema.target)
        return self.complete(self.predict(encoded.values), encoded, extras)

    def complete(
        self,
        predictions: Predictions,
        encoded: Encoded,
        extras: Extras,
        checkpoint: Callable[[], None] | None = None,
    ) -> Predictions:
        """Add checked `extras` and the warnings, and give the rows that failed their places back.

        `checkpoint` is called often while explaining, and may raise to give up.
        """
        if extras.threshold is not None:
            predictions.apply_threshold(extras.threshold)
        if extras.interval is not None and predictions.interval is None:
            predictions.add_interval(extras.interval)
        if extras.explain:

            def outputs_of(rows: Floats) -> Any:
                if checkpoint:
                    checkpoint()
                return self.predict(rows).outputs

            predictions.explanations = explain(self.schema, outputs_of, encoded.values, predictions)
        if encoded.errors:
            predictions = predictions.with_failed_rows(encoded.errors)
        predictions.warnings = encoded.warnings
        return predictions

    def describe(self) -> dict[str, Any]:
        """What `hdenet inspect --json` and `/models` show."""
        card = self.card.model_dump()
        table = card.pop("table")
        table["columns"] = [
            column.model_dump(exclude=column.BULKY) for column in self.schema.columns
        ]
        target = table["target"]
        summary = {"task": target["task"], "classes": target["classes"]}
        return {"version": self.version, "format": self.format, **summary, **table, **card}
