"""Every way to get a prediction, behind one signature: rows in, an `Outcome` out."""

import csv
import io
import json
import warnings
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hdenet import DataError, DataWarning, Predictor
from tests.running import cli, probabilities

ARROW = "application/vnd.apache.arrow.stream"


@dataclass
class Outcome:
    probabilities: list | None = None
    warnings: str = ""
    error: str | None = None


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_arrow(table, **options):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def as_tensors(rows):
    return [
        {
            "name": name,
            "shape": [len(rows)],
            "datatype": "BYTES",
            "data": [row[name] for row in rows],
        }
        for name in rows[0]
    ]


class Interfaces:
    NAMES = (
        *("json", "json_columns", "csv", "arrow", "open_inference", "mlflow"),
        *("cli_csv", "cli_jsonl", "cli_parquet", "frame", "long_frame", "dicts"),
    )

    def __init__(self, server, model, folder, *, strict=False):
        self._server, self._model, self._folder, self._strict = server, model, folder, strict
        self._predictor = Predictor(model, strict=strict)

    def json(self, rows):
        return self._native(json.dumps({"rows": rows}), "application/json")

    def json_columns(self, rows):
        body = {"columns": list(rows[0]), "data": [[row[key] for key in rows[0]] for row in rows]}
        return self._native(json.dumps(body), "application/json")

    def csv(self, rows):
        return self._native(as_csv(rows), "text/csv")

    def arrow(self, rows):
        return self._native(as_arrow(pa.Table.from_pylist(rows)), ARROW)

    def open_inference(self, rows):
        body = json.dumps(
            {"inputs": as_tensors([{k: [v] for k, v in row.items()} for row in rows])}
        )
        response = self._server.post(f"/v2/models/{self._model.stem}/infer", content=body)
        if response.status_code == 400:
            return Outcome(error=response.json()["error"])
        _, found, notes = (output["data"] for output in response.json()["outputs"])
        return Outcome([found[i : i + 2] for i in range(0, len(found), 2)], "".join(notes))

    def mlflow(self, rows):
        body = {"dataframe_records": rows, "params": {"predict_method": "predict_proba"}}
        response = self._server.post("/invocations", content=json.dumps(body))
        reply = response.json()
        if response.status_code == 400:
            return Outcome(error=reply["message"])
        return Outcome(reply["predictions"], "".join(reply.get("warnings", [])))

    def cli_csv(self, rows):
        return self._cli(lambda path: path.write_bytes(as_csv(rows)))

    def cli_jsonl(self, rows):
        return self._cli(lambda path: path.write_text("\n".join(map(json.dumps, rows))))

    def cli_parquet(self, rows):
        return self._cli(lambda path: pq.write_table(pa.Table.from_pylist(rows), path))

    def frame(self, rows):
        return self.python(pd.DataFrame(rows))

    def long_frame(self, rows):
        outcome = self.python(pd.DataFrame(rows * 100))
        outcome.probabilities = outcome.probabilities and outcome.probabilities[: len(rows)]
        return outcome

    def dicts(self, rows):
        return self.python(rows)

    def python(self, table):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            try:
                found = self._predictor.predict_proba(table)
            except DataError as error:
                return Outcome(error=str(error))
        return Outcome(found.tolist(), "".join(str(warning.message) for warning in caught))

    def _native(self, body, content_type):
        response = self._server.post(
            "/predict", content=body, headers={"content-type": content_type}
        )
        reply = response.json()
        if response.status_code == 422:
            return Outcome(error=reply["error"])
        notes = [note for row in reply["predictions"] for note in row.get("warnings", [])]
        return Outcome(probabilities(reply["predictions"]), "".join(notes))

    def _cli(self, write):
        write(path := self._folder / "rows")
        result = cli("predict", self._model, path, *["--strict"] * self._strict)
        if result.code == 2:
            return Outcome(error=result.err)
        table = result.table
        return Outcome(
            table.filter(like="probability_").values.tolist(), "".join(table["warnings"])
        )
