import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hdenet import Predictor, __version__
from tests.environments import cached, run
from tests.running import DEMO, PENGUIN, ROOT, Server, probabilities, records
from tests.tables import planted
from tests.test_docs import examples

pytestmark = pytest.mark.system

NO_TELEMETRY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "DO_NOT_TRACK": "1",
}


@pytest.fixture(scope="module")
def python():
    packages = ("tritonclient[http]==2.76.0", "kserve==0.21.0", "mlflow-skinny==3.19.0")
    return cached("clients", *packages, "scipy", "pyarrow") / "python"


def test_triton_kserve_and_mlflow_clients_get_the_native_answers(python, models):
    rows = records(planted(4, seed=8).drop(columns=["y", "amount"]))
    rows[1]["x"] = rows[2]["colour"] = None
    with Server(models / "planted.onnx") as server:
        script = Path(__file__).with_name("clients.py")
        found = json.loads(
            run(python, script, server.url, json.dumps(rows), env=os.environ | NO_TELEMETRY)
        )
        expected = server.predict(rows)
    assert found.pop("inputs") == list(rows[0])
    assert found.pop("version") == __version__
    labels = [found.pop(name) for name in list(found) if name.startswith("labels")]
    assert labels == [[row["label"] for row in expected]] * 4
    for text, row in zip(found.pop("ranked"), probabilities(expected), strict=True):
        share, index, label = text.split(":")
        assert (float(share), int(index)) == (pytest.approx(max(row), abs=1e-6), np.argmax(row))
        assert label == list(expected[0]["probabilities"])[int(index)]
    assert len(found) == 7
    for client, answer in found.items():
        np.testing.assert_allclose(answer, probabilities(expected), atol=1e-6, err_msg=client)


def test_the_documented_client_example_runs(python):
    (script,) = examples(ROOT / "docs/clients.md", "python")
    with Server() as server:
        assert "Adelie" in run(
            python, "-c", script.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}")
        )


def test_the_documented_ray_recipe_scores_every_row(tmp_path):
    programs = cached("ray", "ray[data]==2.61.0", "-e", ROOT)
    frame = pd.DataFrame([PENGUIN | {"bill_length_mm": 35 + i / 500} for i in range(10_000)])
    frame.to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "models").symlink_to(DEMO.parent)
    (script,) = examples(ROOT / "docs/ray.md", "python")
    local = (
        "import ray; ray.init(num_cpus=4, include_dashboard=False, _node_ip_address='127.0.0.1')\n"
    )
    env = os.environ | NO_TELEMETRY | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    run(programs / "python", "-c", local + script, cwd=tmp_path, env=env, timeout=300)
    scored = pd.read_parquet(tmp_path / "scored").sort_values("bill_length_mm")
    np.testing.assert_allclose(
        scored.filter(like="probability_"), Predictor(DEMO).predict_proba(frame), atol=1e-6
    )
