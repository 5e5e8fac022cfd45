import json

import httpx
import pytest

from tests.environments import run
from tests.running import ROOT, Server, eventually, records
from tests.system.programs import free_port, started
from tests.tables import customers

pytestmark = pytest.mark.system

SHIPPED = ROOT / "deploy/prometheus"
VARIABLES = {"$model": "customers", "$column": "price", "$__rate_interval": "1m"}


def test_the_alert_rules_pass_their_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", SHIPPED / "rules.test.yml")


def shipped(name, replacements):
    text = (SHIPPED / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


def panel_queries():
    for path in (ROOT / "deploy/grafana/dashboards").iterdir():
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel["targets"]:
                query = target["expr"]
                for variable, value in VARIABLES.items():
                    query = query.replace(variable, value)
                yield query


def test_every_panel_has_data_and_only_a_shifted_column_alerts(models, tmp_path):
    """Only the addresses and the waits differ from the shipped configuration."""
    port, key = free_port(), {"x-api-key": "s3cret"}
    (tmp_path / "key").write_text("s3cret")
    (tmp_path / "rules.yml").write_text(shipped("rules.yml", {"for: 10m": "for: 2s"}))

    def ask(query):
        reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
        results = reply.json()["data"]["result"] if reply.is_success else []
        return [result for result in results if result["value"][1] != "NaN"]

    def firing():
        alerts = ask('ALERTS{alertstate="firing", kind!="prediction"}')
        return {(alert["metric"]["alertname"], alert["metric"].get("column")) for alert in alerts}

    with Server(
        models / "customers.onnx", "--workers", 2, env={"HDENET_API_KEY": "s3cret"}
    ) as server:
        server.client.headers.update(key)
        local = {
            "hdenet:8000": f"127.0.0.1:{server.port}",
            "/tmp/hdenet-api-key": f"{tmp_path}/key",
        }
        config = shipped("prometheus.yml", local | {": 15s": ": 1s", ": 5s": ": 1s"})
        (tmp_path / "prometheus.yml").write_text(config)
        options = ("--config.file=prometheus.yml", "--storage.tsdb.path=data")
        listen = f"--web.listen-address=127.0.0.1:{port}"
        with started(tmp_path / "log", "prometheus", *options, listen, cwd=tmp_path):
            usual = records(customers(1000, seed=7))
            for query in panel_queries():
                eventually(lambda: server.predict(usual) and ask(query), 60)  # noqa: B023
            assert ask("hdenet:drift_psi")
            assert ask("ALERTS") == []

            n_rows = int(server.metric("hdenet_rows_total"))
            for _ in range(n_rows // 1000 + 1):
                server.predict(
                    [row | {"price": row["price"] / 2, "joined": "2024-06-01"} for row in usual]
                )
            assert eventually(firing) == {("HdenetDrift", "price")}

            def rule_agrees_with_the_service():  # once both have seen the last rows
                (recorded,) = ask('hdenet:drift_psi{column="price"}')
                own = server.metric("hdenet_drift_psi", column="price")
                return float(recorded["value"][1]) == pytest.approx(own)

            eventually(rule_agrees_with_the_service)
