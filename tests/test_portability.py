"""What differs on Windows: links in a checkout, the console's encoding and the MIME table."""

import csv
import io
import json
import mimetypes
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from hdenet.api import create_app
from tests.environments import run
from tests.running import DEMO, PENGUINS, ROOT, trained

COLUMN, TARGET, LABEL = "體重 ≥ 🐧", "Größe", "Адели"
CONSOLES = ["cp1252", "ascii"]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone")
def test_the_repository_holds_no_symbolic_link():
    entries = run("git", "ls-files", "--stage", cwd=ROOT).splitlines()
    assert entries
    assert [entry for entry in entries if entry.startswith("120000")] == []


def test_the_package_holds_a_copy_of_the_demo():
    assert (ROOT / "service/hdenet/penguins.onnx").read_bytes() == DEMO.read_bytes()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    table = pd.read_csv(PENGUINS).rename(columns={"body_mass_g": COLUMN, "species": TARGET})
    table[TARGET] = table[TARGET].replace("Adelie", LABEL)
    return trained(table, tmp_path_factory.mktemp("names"), TARGET, quick=True)


def output(console, *arguments):
    command = [sys.executable, "-m", "hdenet", *map(str, arguments)]
    env = os.environ | {"PYTHONIOENCODING": console}
    result = subprocess.run(command, capture_output=True, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "command", ["", "train", "serve", "predict", "evaluate", "inspect", "devices"]
)
def test_help_prints_on_an_ascii_console(command):
    assert output("ascii", *command.split(), "--help").startswith(b"usage: hdenet")


@pytest.mark.parametrize("console", CONSOLES)
def test_text_escapes_only_what_the_console_cannot_show(model, console):
    text = output(console, "inspect", model).decode(console)
    assert r"\u9ad4\u91cd \u2265 \U0001f427" in text
    assert {"cp1252": TARGET, "ascii": r"Gr\xf6\xdfe"}[console] in text
    scores = output(console, "evaluate", model, model.with_suffix(".csv"))
    assert rb"\u0410\u0434\u0435\u043b\u0438" in scores


def test_training_reports_on_a_cp1252_console(model, tmp_path):
    options = ("--target", TARGET, "--out", tmp_path / "模型.onnx", "--time-limit", "1e-9")
    assert rb"\u6a21\u578b.onnx" in output("cp1252", "train", model.with_suffix(".csv"), *options)


@pytest.mark.parametrize("console", CONSOLES)
def test_data_on_stdout_is_utf8_whatever_the_console(model, console):
    table = model.with_suffix(".csv")
    scored = output(console, "predict", model, table, "--keep", COLUMN, "--keep", TARGET)
    first = next(csv.DictReader(io.StringIO(scored.decode())))
    assert (float(first[COLUMN]), first[TARGET]) == (3750, LABEL)
    for arguments in (["inspect", model], ["evaluate", model, table]):
        found = json.loads(output(console, *arguments, "--json").decode())
        assert LABEL in json.dumps(found, ensure_ascii=False)


def test_the_pages_files_have_their_types_whatever_the_hosts_table_says(monkeypatch):
    expected = {
        ".css": "text/css",
        ".html": "text/html",
        ".js": "text/javascript",
        ".svg": "image/svg+xml",
    }
    mimetypes.guess_type("page.js")  # loads the table
    for suffix in expected:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("page.js")[0] == "text/plain"

    own = [path.name for path in (ROOT / "service/hdenet/api/static").iterdir()]
    names = [*own, "swagger-ui-bundle.js", "swagger-ui.css"]
    suffixes = {f"/static/{name}": Path(name).suffix for name in names}
    suffixes |= {"/": ".html", "/docs": ".html", "/favicon.ico": ".svg"}
    with TestClient(create_app()) as client:
        found = {path: client.get(path).headers["content-type"].split(";")[0] for path in suffixes}
    assert found == {path: expected[suffix] for path, suffix in suffixes.items()}
