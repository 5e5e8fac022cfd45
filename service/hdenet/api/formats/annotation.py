"""The page's upload: a CSV in, and the same CSV out with its predictions, beside a summary."""

import io
from itertools import islice

from fastapi import Response

from hdenet.api.formats.base import CSV, JSON, to_json
from hdenet.api.formats.native import Native
from hdenet.errors import MAX_PROBLEMS, HdenetError, Problem
from hdenet.model.encoding import Encoder
from hdenet.model.predictions import Predictions
from hdenet.serving.loaded_model import LoadedModel
from hdenet.tables.chunk import Chunk
from hdenet.tables.reading import decoded
from hdenet.tables.results import result_table


class Annotation(Native):
    def parse(self, encoder: Encoder, *, may_block: bool) -> Chunk:
        self.media_type(CSV)
        self.keep_going = True
        table = self.read_csv(encoder, may_block=may_block)
        if not table.n_rows:
            raise HdenetError("the file has no rows")
        with decoded(io.BytesIO(self.body), self.encoding()) as text:
            self._text, self._table = text.read(), table.without_cells()
        return table

    def write(self, predictions: Predictions, model: LoadedModel) -> Response:
        from hdenet.tables.annotated import annotated

        def placed(problem: Problem) -> str:
            return problem.describe(f"line {(self._table.lines or ())[problem.row or 0]}")

        errors, warnings = predictions.errors, predictions.warnings
        results = result_table(predictions, with_errors=True, describe=placed)
        notes = (Problem(row, None, "; ".join(warnings[row])) for row in sorted(warnings))
        text, n_skipped = annotated(self._text, self._table, results)
        content = {
            "model": model.name,
            "version": model.version,
            "n_scored": len(predictions) - len(errors),
            "n_warned": len(warnings),
            "n_failed": len(errors),
            "n_skipped": n_skipped,
            "warnings": list(map(placed, islice(notes, MAX_PROBLEMS))),
            "errors": [placed(errors[row]) for row in sorted(errors)[:MAX_PROBLEMS]],
            "csv": text,
        }
        return Response(to_json(content), 200, None, JSON.decode())
