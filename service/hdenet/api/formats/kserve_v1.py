"""KServe's first protocol, which is TensorFlow Serving's."""

from typing import Any

from fastapi import Response

from hdenet.api.formats.base import JSON
from hdenet.api.formats.mlflow import Mlflow
from hdenet.api.formats.open_inference import OpenInference
from hdenet.errors import DataError
from hdenet.model.encoding import Encoder
from hdenet.model.predictions import Predictions
from hdenet.serving.loaded_model import LoadedModel
from hdenet.tables.chunk import Chunk
from hdenet.tables.json_shapes import from_lists


class KserveV1(Mlflow):
    """MLflow took its bodies and replies from this, but for two shapes of instance."""

    media_types = (JSON,)
    forms = ("instances", "inputs")
    describe = staticmethod(OpenInference.describe)

    def rows_of(self, form: str, content: Any, encoder: Encoder) -> Chunk:
        first = content[0] if isinstance(content, list) and content else None
        if isinstance(first, list):
            self.is_by_position = True
            return from_lists(list(encoder.table_order), content, self.read_options(encoder))
        if _n_rows(first) is not None:  # each instance is a small table of columns
            sizes = list(map(_n_rows, content))
            if None in sizes:
                raise DataError(f'each of "{form}" must hold columns of one length')
            self.check_rows(encoder, sum(filter(None, sizes)))
            content = [
                dict(zip(table, cells, strict=True))
                for table in content
                for cells in zip(*table.values(), strict=True)
            ]
        return super().rows_of(form, content, encoder)

    def write(self, predictions: Predictions, model: LoadedModel) -> Response:
        if self.is_by_position:
            model.note_call_by_position()
        return super().write(predictions, model)


def _n_rows(table: object) -> int | None:
    if not isinstance(table, dict):
        return None
    sizes = {len(cells) if isinstance(cells, list) else None for cells in table.values()}
    return sizes.pop() if len(sizes) == 1 else None
