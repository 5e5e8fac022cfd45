"""The manual's examples run as printed, and its tables match the code."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hdenet.serving.settings import Settings
from tests.running import ROOT, Server, cli
from tests.system.programs import free_port

PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_BY_SYSTEM_TESTS = {"clients.md": "python", "ray.md": "python"}


def examples(page, language):
    """`sh` and `python` blocks are run. `bash` marks a command that installs or never ends."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    (folder / "models").symlink_to(ROOT / "models")
    return folder


@pytest.fixture(scope="module")
def demo():
    with Server() as server:
        yield server


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.name}-{language}")
        for page in PAGES
        for language in ("sh", "python")
        if examples(page, language) and RUN_BY_SYSTEM_TESTS.get(page.name) != language
    ],
)
@pytest.mark.slow
def test_the_examples_run(page, language, folder, demo):
    script = "\n".join(examples(page, language)).replace("127.0.0.1:8000", f"127.0.0.1:{demo.port}")
    script = script.replace("8080", str(free_port()))
    command = [sys.executable, "-c", script]
    if language == "sh":
        prelude = (
            f'PATH="{Path(sys.executable).parent}:$PATH"; curl() {{ command curl -f "$@"; }}\n'
        )
        command = ["bash", "-eo", "pipefail", "-c", prelude + script]
    env = os.environ | {"OMP_NUM_THREADS": "1"}  # the tests run side by side
    with (log := folder / "output").open("w") as output:
        shell = subprocess.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        assert shell.wait(240) == 0, log.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):  # any server that it left running
            os.killpg(shell.pid, signal.SIGKILL)
    assert log.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_option_and_metric_is_in_the_manual(demo):
    manual = "".join(page.read_text() for page in PAGES)
    helps = "".join(
        cli(name, "--help").out for name in ("train", "predict", "evaluate", "outcomes", "serve")
    )
    options = set(re.findall(r"--[a-z][a-z-]+[a-z]", helps)) - {"--help"}
    metrics = set(re.findall(r"# TYPE (hdenet_\w+)", demo.get("/metrics").text))
    assert len(options) > len(Settings.model_fields)
    assert [name for name in options | metrics if name not in manual] == []
