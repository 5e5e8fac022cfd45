import subprocess
import sys
from pathlib import Path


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
