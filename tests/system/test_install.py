import os
import signal
import subprocess
import sys

import httpx
import pytest

from tests.environments import create, run
from tests.running import PENGUIN, ROOT, Server, eventually
from tests.system.programs import free_port, started

pytestmark = pytest.mark.system


@pytest.mark.parametrize("how", ["wheel", "git", "editable"])
def test_a_plain_install_serves_the_demo_from_anywhere(checkout, tmp_path, how):
    source = {"git": [f"git+{checkout.as_uri()}"], "editable": ["-e", checkout]}.get(how)
    if how == "wheel":  # built from the source distribution, which checks that too
        run(sys.executable, "-m", "build", "--outdir", tmp_path, checkout)
        source = list(tmp_path.glob("*.whl"))
    programs = create(tmp_path / "env", "-c", ROOT / "constraints.txt", *source)

    with Server(command=[programs / "hdenet"], cwd=tmp_path) as server:
        assert server.predict([PENGUIN])[0]["label"] == "Adelie"
        assert server.get("/static/page.js").is_success
    table = ",".join(PENGUIN) + "\nDream,39.5,17.8,188,3300,\n"
    model = checkout / "models/penguins.onnx"
    assert "\nAdelie," in run(programs / "hdenet", "predict", model, "-", input=table)
    command = [programs / "hdenet", "train", "t.csv", "--target", "y", "--out", "m.onnx"]
    refusal = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert refusal.returncode == 2
    assert 'pip install ".[train]"' in refusal.stderr


def test_make_serve_makes_its_own_environment(checkout, tmp_path):
    port = free_port()
    command = ("make", "serve", f"ARGS=--port {port}", f"PYTHON={sys.executable}")
    with started(tmp_path / "log", *command, cwd=checkout, start_new_session=True) as make:
        try:
            reply = eventually(
                lambda: httpx.post(f"http://127.0.0.1:{port}/predict", json=[PENGUIN]), 600
            )
        finally:
            os.killpg(make.pid, signal.SIGTERM)
    assert reply.json()["predictions"][0]["label"] == "Adelie"
