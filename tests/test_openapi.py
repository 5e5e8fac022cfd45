import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    options = [
        "--checks",
        checks,
        "--max-examples",
        "25",
        "--seed",
        "0",
        "--phases",
        "examples,coverage,fuzzing",
    ]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr
    assert server.metric("hdenet_requests_total", status="422") > 20


def test_every_route_is_described_with_an_example_that_runs(server):
    paths = server.get("/openapi.json").json()["paths"]
    for path, methods in paths.items():
        if "get" in methods:
            given = {each["name"]: each["example"] for each in methods["get"].get("parameters", ())}
            assert server.get(path.format(**given)).is_success, path
            continue
        bodies = methods["post"]["requestBody"]["content"]
        examples = {kind: body["example"] for kind, body in bodies.items() if "example" in body}
        assert examples
        for kind, example in examples.items():
            content = example if isinstance(example, str) else json.dumps(example)
            reply = server.post(path, content=content, headers={"content-type": kind})
            assert reply.is_success, (path, reply.text)
    others = (
        "/v2/models/planted/infer",
        "/v1/models/planted:predict",
        "/invocations",
        "/v2",
        "/ping",
    )
    assert paths.keys() >= set(others)
