import contextlib
import shutil

import httpx
import pandas as pd
import pytest

from tests.environments import run
from tests.running import DEMO, PENGUIN, PENGUINS, ROOT, Server, eventually, records, trained
from tests.system.grafana import ALL, Dashboard
from tests.system.programs import free_port, started
from tests.tables import customers

pytestmark = pytest.mark.system

SHIPPED = ROOT / "deploy/prometheus"
KEY = "s3cret"
SERVICE, DRIFT = Dashboard("service"), Dashboard("drift")


def test_the_alert_rules_pass_their_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", SHIPPED / "rules.test.yml")


def shipped(name, replacements):
    text = (SHIPPED / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


@contextlib.contextmanager
def replica(*arguments):
    with Server(*arguments, env={"HDENET_API_KEY": KEY}) as server:
        server.client.headers["x-api-key"] = KEY
        yield server


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def _get(self, path, parameters):
        reply = httpx.get(f"{self.url}/api/v1/{path}", params=parameters)
        assert reply.is_success, (parameters, reply.text)
        return reply.json()["data"]

    def ask(self, query):
        results = self._get("query", {"query": query})["result"]
        return [result for result in results if result["value"][1] != "NaN"]

    def labels(self, query, label):
        return {result["metric"].get(label) for result in self.ask(query)}

    def label_values(self, selector, label):
        return self._get(f"label/{label}/values", {"match[]": selector})

    def firing(self):
        alerts = self.ask('ALERTS{alertstate="firing", kind!="prediction"}')
        return {(alert["metric"]["alertname"], alert["metric"].get("column")) for alert in alerts}


@contextlib.contextmanager
def scraping(folder, *servers):
    """Only the addresses and the waits differ from the shipped configuration."""
    (folder / "key").write_text(KEY)
    waits = {"for: 10m": "for: 2s", "for: 5m": "for: 2s"}
    (folder / "rules.yml").write_text(shipped("rules.yml", waits))
    local = {
        '["hdenet:8000"]': str([f"127.0.0.1:{server.port}" for server in servers]),
        "/tmp/hdenet-api-key": f"{folder}/key",
    }
    config = shipped("prometheus.yml", local | {": 15s": ": 1s", ": 5s": ": 1s"})
    (folder / "prometheus.yml").write_text(config)
    options = ("--config.file=prometheus.yml", "--storage.tsdb.path=data")
    prometheus = Prometheus(port := free_port())
    listen = f"--web.listen-address=127.0.0.1:{port}"
    with started(folder / "log", "prometheus", *options, listen, cwd=folder):
        eventually(lambda: httpx.get(f"{prometheus.url}/-/ready").is_success, 60)
        eventually(lambda: len(prometheus.ask("up == 1")) == len(servers), 60)
        eventually(lambda: not prometheus.ask('ALERTS{alertname="HdenetNoTargets"}'))
        yield prometheus


def following(folder, shadow):
    return "--shadow", shadow, "--prediction-log", folder / "predictions"


def test_every_panel_has_data_and_only_a_shifted_column_alerts(models, tmp_path):
    for name in ("customers", "twin"):
        shutil.copy(models / "customers.onnx", tmp_path / f"{name}.onnx")
    with (
        replica(tmp_path, "--workers", 2, *following(tmp_path, "twin")) as server,
        scraping(tmp_path, server) as prometheus,
    ):
        usual = records(customers(1000, seed=7))
        for query in SERVICE.queries(model=ALL) + DRIFT.queries(model="customers", column="price"):
            eventually(lambda: server.predict(usual) and prometheus.ask(query), 60)  # noqa: B023
        assert prometheus.ask("hdenet:drift_psi")
        assert prometheus.ask("ALERTS") == []

        n_rows = int(server.metric("hdenet_rows_total"))
        for _ in range(n_rows // 1000 + 1):
            server.predict(
                [row | {"price": row["price"] / 2, "joined": "2024-06-01"} for row in usual]
            )
        assert eventually(prometheus.firing) == {("HdenetDrift", "price")}

        def rule_agrees_with_the_service():  # once both have seen the last rows
            (recorded,) = prometheus.ask('hdenet:drift_psi{column="price"}')
            own = server.metric("hdenet_drift_psi", column="price")
            return float(recorded["value"][1]) == pytest.approx(own)

        eventually(rule_agrees_with_the_service)


def test_names_stay_text_in_every_query(tmp_path):
    names = {
        "island": 'size "in"',
        "bill_length_mm": "C:\\dir\\",
        "bill_depth_mm": "it's (a|b)+ [$1]{2}^?/",
        "flipper_length_mm": ".*",
        "body_mass_g": "two\nlines, größe",
        "sex": "`owner`s sex`",
    }
    table = pd.read_csv(PENGUINS).drop(columns="year").rename(columns=names)
    model, folder = 'it\'s "v1.0" \\ (a|b)+', tmp_path / "models"
    folder.mkdir()
    path = trained(table, tmp_path, "species", quick=True)
    for name in (model, model.replace(".", "x"), "plain", "back`tick"):
        shutil.copy(path, folder / f"{name}.onnx")
    rows = records(pd.concat([table, table]).drop(columns="species"))

    with (
        replica(folder, "--default-model", model, *following(tmp_path, "plain")) as server,
        scraping(tmp_path, server) as prometheus,
    ):
        for query in SERVICE.queries(model=model) + DRIFT.queries(model=model, column=".*"):
            eventually(lambda: server.predict(rows) and prometheus.ask(query), 60)  # noqa: B023
        for dashboard in (SERVICE, DRIFT):
            offered = dashboard.options("model", prometheus.label_values)
            assert offered == {model, model.replace(".", "x"), "plain"}

        for choice in ([model], [model, "plain"]):
            (query,) = SERVICE.queries("Model versions", model=choice)
            assert prometheus.labels(query, "model") == set(choice)
        shown = [
            prometheus.labels(query, "column")
            for column in DRIFT.options("column", prometheus.label_values, model=model)
            for query in DRIFT.queries("Bins of", model=model, column=column)
        ]
        assert sorted(map(list, shown)) == sorted([[n] for n in [*names.values(), "species"]] * 2)


def test_one_burst_of_401_and_404_alerts_and_shows_whichever_model_is_chosen(tmp_path):
    with replica(DEMO) as server, scraping(tmp_path, server) as prometheus:
        assert prometheus.firing() == set()
        assert server.post("/predict", json=[PENGUIN], headers={"x-api-key": "old"}).is_error
        assert server.post("/models/other/predict", json=[PENGUIN]).is_error
        expected = {("HdenetUnauthorized", None), ("HdenetModelNotFound", None)}
        eventually(lambda: prometheus.firing() == expected)
        for model in (ALL, "penguins"):
            (errors,) = SERVICE.queries("Errors", model=model)
            assert prometheus.labels(f"{errors} > 0", "status") == {"401", "404"}
            (requests,) = SERVICE.queries("Requests", model=model)
            assert prometheus.labels(f"{requests} > 0", "model") == {"no model (401, 404)"}


def test_a_replica_that_starts_on_a_refused_file_alerts_and_a_restart_mends_it(models, tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()

    def publish(source):
        shutil.copy(source, folder / ".new")
        (folder / ".new").replace(folder / "penguins.onnx")

    publish(DEMO)
    with replica(folder) as running:
        publish(models / "customers.onnx")
        eventually(lambda: running.metric("hdenet_model_load_failed") == 1)
        with replica(folder) as new, scraping(tmp_path, running, new) as prometheus:
            assert eventually(prometheus.firing) == {("HdenetVersionsDiffer", None)}
            publish(DEMO)
            # The new replica has never served the old file, so to it that is the breaking change.
            eventually(lambda: new.metric("hdenet_model_load_failed") == 1)
            eventually(lambda: running.metric("hdenet_model_load_failed") == 0)
            with replica(folder) as restarted:
                assert restarted.predict([PENGUIN]) == running.predict([PENGUIN])
