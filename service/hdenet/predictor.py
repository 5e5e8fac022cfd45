"""Predictions from Python."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from hdenet.errors import DataWarning, HdenetError
from hdenet.model import file
from hdenet.model.compiled import CompiledModel
from hdenet.model.extras import Extras
from hdenet.model.predictions import Predictions
from hdenet.model.providers import Device
from hdenet.model.ranges import USUAL_LEVEL
from hdenet.model.schema import Card
from hdenet.model.targets import Label
from hdenet.tables.frames import select_columns
from hdenet.tables.results import result_table

if TYPE_CHECKING:
    import pandas as pd

_State = tuple[bytes, Device, bool, int | None, float | None]


class Predictor:
    """Scores tables with a model file, by the same rules as `hdenet serve`.

    A table is a pandas DataFrame, an Arrow table or anything that converts to one, a dict of
    columns, or a list of dicts. A bad cell raises `DataError`. An unusual one, such as an unknown
    category, issues `DataWarning`, or raises if `strict`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        *,
        device: Device = "auto",
        strict: bool = False,
        n_threads: int | None = None,
        threshold: float | None = None,
    ) -> None:
        """`model` is a file's path, or its bytes. `threshold` replaces the file's own."""
        data = (
            file.verified(model, "the model")
            if isinstance(model, bytes)
            else file.read(Path(model))
        )
        self.__setstate__((data, device, strict, n_threads, threshold))

    def __getstate__(self) -> _State:
        return self._state

    def __setstate__(self, state: _State) -> None:
        self._state = state
        data, device, self._strict, n_threads, threshold = state
        self._model, self._extras = (
            CompiledModel(data, device, n_threads),
            Extras(threshold=threshold),
        )
        self._extras.check(self._model.schema.target)

    @property
    def data(self) -> bytes:
        """The model file's bytes."""
        return self._state[0]

    @property
    def card(self) -> Card:
        """The columns, classes, training statistics and scores."""
        return self._model.card

    @property
    def classes(self) -> list[Label]:
        """In the order of `predict_proba`'s columns; empty for a regression."""
        return list(self._model.schema.target.classes)

    @property
    def version(self) -> str:
        return self._model.version

    def predict(self, table: object) -> NDArray[Any]:
        """One label or value for each row."""
        return self._warn(self._score(table)).answers

    def predict_proba(self, table: object) -> NDArray[Any]:
        """[n_rows, n_classes]"""
        if not self._model.schema.target.classes:
            raise HdenetError("a regression has no probabilities; call predict")
        return self._warn(self._score(table)).outputs

    def predict_interval(
        self, table: object, level: float = USUAL_LEVEL
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each row's low and high end, between which `level` of the labels should lie."""
        ends = self._warn(self._score(table, self._extras._replace(interval=float(level)))).interval
        assert ends is not None
        return ends[:, 0].copy(), ends[:, 1].copy()

    def explain(self, table: object) -> "pd.DataFrame":
        """The columns of `hdenet predict --explain`, as a DataFrame. Needs pandas."""
        explained = self._score(table, self._extras._replace(explain=True))
        frame: pd.DataFrame = result_table(explained).to_pandas()
        return frame.set_axis(table.index) if isinstance(table, type(frame)) else frame

    def __call__(self, table: object) -> Any:
        """The columns of `hdenet predict`, as an Arrow table: a step for Ray's `map_batches`."""
        return result_table(self._score(table))

    def _score(self, table: object, extras: Extras | None = None) -> Predictions:
        encoder = self._model.encoder
        encoded = encoder.encode(select_columns(table, encoder.names), strict=self._strict)
        return self._model.score(encoded, extras or self._extras)

    @staticmethod
    def _warn(predictions: Predictions) -> Predictions:
        if predictions.warnings:
            row, notes = next(iter(predictions.warnings.items()))
            count = f"{len(predictions.warnings)} of {len(predictions)} rows hold unusual values"
            warnings.warn(f"{count}; row {row}, {'; '.join(notes)}", DataWarning, stacklevel=3)
        return predictions
