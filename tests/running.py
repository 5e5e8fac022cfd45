"""Running hdenet as its users do: by its command, and as a server on a free port."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pandas as pd
import psutil
from prometheus_client.parser import text_string_to_metric_families

from hdenet.cli.main import main

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "models" / "penguins.onnx"
PENGUINS = ROOT / "models" / "penguins.csv"
PENGUIN = {
    "island": "Dream",
    "bill_length_mm": 39.5,
    "bill_depth_mm": 17.8,
    "flipper_length_mm": 188,
    "body_mass_g": 3300,
    "sex": None,
}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), keep_default_na=False)

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def cli(*arguments):
    """Run a command in this process, which spares importing torch each time."""
    out, err, code = io.TextIOWrapper(io.BytesIO(), "utf_8"), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
    out.seek(0)
    return Result(code, out.read(), err.getvalue())


def train(table, folder, target, *options, name="model", quick=False, preset="fast"):
    """Train on a DataFrame or a file. `quick` stops after one step: enough to see what was read.

    Teaching takes seconds, so only the tests that it bears on ask for the default preset.
    """
    if isinstance(table, pd.DataFrame):
        table.to_csv(folder / f"{name}.csv", index=False)
        table = folder / f"{name}.csv"
    path = folder / f"{name}.onnx"
    limit = ["--time-limit", "1e-9"] if quick else []
    options = "--preset", preset, *limit, *options
    return path, cli("train", table, "--target", target, "--out", path, "--force", *options)


def trained(*arguments, **options):
    path, result = train(*arguments, **options)
    assert result.code == 0, result.err
    return path


def inspect(model):
    return cli("inspect", model, "--json").json


def eventually(condition, seconds=30):
    """Wait for something that must happen. The limit only ends a failing test."""
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(httpx.TransportError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class Server:
    def __init__(
        self, *arguments, env=None, command=(sys.executable, "-m", "hdenet"), cwd=None, port=0
    ):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "serve", *map(str, arguments), "--port", str(port)],
                stderr=log,
                env={**os.environ, **(env or {})},
                cwd=cwd,
            )

    def __enter__(self):
        def address():
            assert self.process.poll() is None, self.log
            return next((entry["url"] for entry in self.entries if "url" in entry), None)

        self.client = httpx.Client(timeout=60, trust_env=False)
        try:
            self.client.base_url = self.url = eventually(address)
            self.port = int(self.url.rpartition(":")[2])
            self.get, self.post = self.client.get, self.client.post
            eventually(lambda: self.get("/readyz").is_success)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.process.kill()
            self.process.wait()
            self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def entries(self):
        lines = self.log.split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def predict(self, rows, path="/predict", **options):
        response = self.post(path, content=json.dumps({"rows": rows}), **options)
        assert response.status_code == 200, response.text
        return response.json()["predictions"]

    def samples(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        found = (sample for family in families for sample in family.samples if sample.name == name)
        return [sample for sample in found if labels.items() <= sample.labels.items()]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name, **labels))

    def pids(self):
        """The server's process and all below it."""
        below = psutil.Process(self.process.pid).children(recursive=True)
        return [self.process.pid, *(process.pid for process in below)]

    def megabytes(self, field="VmRSS"):
        """Resident memory of all its processes; `VmHWM` gives the peak."""
        lines = [
            line for p in self.pids() for line in Path(f"/proc/{p}/status").read_text().split("\n")
        ]
        return sum(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def probabilities(predictions):
    return [list(prediction["probabilities"].values()) for prediction in predictions]


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
