import json
import os
import shutil
import ssl
from pathlib import Path

import httpx
import psutil
import pytest

from tests.environments import run
from tests.running import PENGUIN, ROOT, eventually
from tests.system.programs import free_port, started

pytestmark = pytest.mark.system


def compose(*files):
    chosen = [part for name in files for part in ("-f", name)]
    found = run("docker-compose", *chosen, "config", "--format", "json", cwd=ROOT)
    return json.loads(found)["services"]


def test_compose_pins_its_images_and_opens_ports_on_loopback_only():
    services = compose("docker-compose.yml")
    assert list(services) == ["grafana", "hdenet", "prometheus"]
    for service in services.values():
        assert service["image"].split(":")[1].lstrip("v")[0].isdigit()
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        binds = [volume["source"] for volume in service["volumes"] if volume["type"] == "bind"]
        assert all(map(os.path.exists, binds))
        assert "PASSWORD" not in json.dumps(service)
    assert services["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_DISABLED"] == "true"
    following = compose("docker-compose.yml", "docker-compose.follow.yml")["hdenet"]
    targets = {volume["target"] for volume in following["volumes"] if not volume.get("read_only")}
    assert targets == {following["environment"]["HDENET_PREDICTION_LOG"]}
    gpu = compose("docker-compose.yml", "docker-compose.gpu.yml")["hdenet"]
    assert gpu["build"]["args"] == {"VARIANT": "cuda"}
    assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")
def test_the_cpu_image_answers_as_its_own_user_and_has_no_torch(checkout, tmp_path):
    """The base is bootstrapped here, so that no image has to be pulled."""
    buildah = ("buildah", "--root", tmp_path / "images", "--runroot", tmp_path / "run")
    env = os.environ | {"STORAGE_DRIVER": "vfs", "BUILDAH_ISOLATION": "chroot"}

    def build(*arguments):
        return run(*buildah, *arguments, env=env).strip()

    base = build("from", "scratch")
    root = Path(build("mount", base))
    run(
        "debootstrap",
        "--variant=minbase",
        "--include=python3-venv,ca-certificates",
        "bookworm",
        root,
    )
    # The build reaches the package index with this machine's trust store.
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/ssl/certs/ca-certificates.crt")
    build(
        "config",
        "--env",
        "PIP_CERT=/etc/ssl/certs/ca-certificates.crt",
        "--env",
        "PATH=/usr/bin:/bin",
        base,
    )
    build("commit", "--rm", base, "base")
    build(
        "bud", "--format", "docker", "--build-arg", "BASE=localhost/base", "-t", "hdenet", checkout
    )
    config = json.loads(build("inspect", "hdenet"))["Docker"]["config"]
    container, port = build("from", "localhost/hdenet"), free_port()

    settings = ("--env", f"HDENET_PORT={port}", "--env", "HDENET_HOST=127.0.0.1")
    inside = ("run", *settings, container, "--")
    command = (*buildah, *inside, *config["Entrypoint"], *config["Cmd"])
    with started(tmp_path / "log", *command, env=env) as process:
        url = f"http://127.0.0.1:{port}/predict"
        reply = eventually(lambda: httpx.post(url, json=[PENGUIN]), 60)
        server = psutil.Process(process.pid).children(recursive=True)[-1]
        try:
            assert server.uids().real == 10001
            build(*inside, *config["Healthcheck"]["Test"][1:])
        finally:
            server.terminate()
    assert reply.json()["predictions"][0]["label"] == "Adelie"
    packages = build(*inside, "pip", "freeze")
    assert "onnxruntime==" in packages
    assert "torch" not in packages
    shutil.rmtree(tmp_path / "images")
