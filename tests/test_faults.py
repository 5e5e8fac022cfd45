"""Reloads, shutdown and dying workers, against real processes."""

import contextlib
import hashlib
import os
import shutil
import signal
import socket
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pandas as pd
import psutil
import pytest

from hdenet import Predictor
from tests.running import DEMO, PENGUIN, PENGUINS, Server, cli, eventually, probabilities, trained

FAST = ("--poll-interval", 0.02)


def version(data):
    return hashlib.sha256(data).hexdigest()[:12]


def serving(server, name="m"):
    return server.get(f"/models/{name}").json().get("version")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, penguins = tmp_path_factory.mktemp("files"), pd.read_csv(PENGUINS)
    plain = penguins.drop(columns="year")
    tables = {
        "other": plain,
        "new column": penguins,
        "fewer": plain.drop(columns="sex"),
        "moved": plain[plain.columns[::-1]],
        "new classes": plain.assign(species=plain["species"].replace("Gentoo", "Emperor")),
    }
    made = {
        name: trained(table, folder, "species", quick=True).read_bytes()
        for name, table in tables.items()
    }
    for target in ("body_mass_g", "bill_depth_mm"):
        table = plain[["island", "sex", target]]
        made[target] = trained(table, folder, target, quick=True).read_bytes()
    return {"demo": DEMO.read_bytes(), **made}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "m.onnx").write_bytes(DEMO.read_bytes())
    return tmp_path


@contextlib.contextmanager
def load(server, n_callers=4):
    """Callers that send until the block ends, and a list of their responses or errors."""
    results, stop = [], threading.Event()

    def call(n_rows):
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
            while not stop.wait(0.002):
                try:
                    results.append(client.post("/predict", json=[PENGUIN] * n_rows))
                except httpx.TransportError as error:
                    results.append(error)

    with ThreadPoolExecutor(n_callers) as pool:
        callers = [pool.submit(call, 600 if i == 0 else 1) for i in range(n_callers)]
        try:
            eventually(lambda: len(results) > 10)
            yield results
        finally:
            stop.set()
    for caller in callers:
        caller.result()


@pytest.mark.slow
def test_100_swaps_under_load_fail_no_request_and_each_answer_matches_its_version(folder, files):
    good = [files["other"], files["demo"]]
    expected = {version(data): Predictor(data).predict_proba([PENGUIN])[0] for data in good}
    with Server(folder, *FAST) as server, load(server) as results:
        for i in range(100):
            data = good[i % 2]
            if i == 20:
                megabytes = server.megabytes()
            if i % 4 == 3:
                (folder / "m.onnx").write_bytes(
                    data[: len(data) // 2] if i % 8 == 3 else data[::-1]
                )
                eventually(lambda: server.metric("hdenet_model_load_failed"))
            (folder / "m.onnx").write_bytes(data)
            eventually(lambda: serving(server) == version(data))  # noqa: B023
        assert server.megabytes() < megabytes + 60  # a replaced model is freed
        assert server.metric("hdenet_reloads_total", outcome="loaded") == 100
        assert server.metric("hdenet_reloads_total", outcome="failed") >= 25
    assert {response.status_code for response in results} == {200}
    replies = [response.json() for response in results]
    assert {reply["version"] for reply in replies} == set(expected)
    for reply in replies:
        assert probabilities(reply["predictions"])[-1] == pytest.approx(
            expected[reply["version"]], abs=1e-6
        )


@pytest.mark.parametrize(
    ("change", "reason"), [("new column", '"year"'), ("new classes", "Emperor")]
)
def test_a_file_that_would_break_callers_is_refused_unless_allowed(folder, files, change, reason):
    with Server(folder, *FAST) as careful, Server(folder, *FAST, "--allow-breaking-reload") as bold:
        (folder / "m.onnx").write_bytes(files[change])
        eventually(lambda: serving(bold) == version(files[change]))
        eventually(lambda: any(reason in entry.get("reason", "") for entry in careful.entries))
        assert careful.metric("hdenet_model_load_failed", model="m") == 1
        assert serving(careful) == version(files["demo"])


def test_files_come_and_go_without_changing_the_default(folder, files):
    with Server(folder, *FAST) as server:
        (folder / "a.onnx").write_bytes(files["other"])
        eventually(lambda: serving(server, "a"))
        assert server.post("/predict", json=[]).json()["model"] == "m"
        (folder / "a.onnx").unlink()
        (folder / "m.onnx").unlink()
        eventually(lambda: not serving(server, "a"))
        assert server.predict([PENGUIN])


def test_a_symlink_swap_as_kubernetes_does_it_is_noticed(tmp_path, files):
    for name in ("demo", "other"):
        (tmp_path / f"..{name}").mkdir()
        (tmp_path / f"..{name}" / "m.onnx").write_bytes(files[name])
    (tmp_path / "..data").symlink_to("..demo")
    (tmp_path / "m.onnx").symlink_to("..data/m.onnx")
    with Server(tmp_path, *FAST) as server:
        assert serving(server) == version(files["demo"])
        (tmp_path / "..data_tmp").symlink_to("..other")
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")
        eventually(lambda: serving(server) == version(files["other"]))


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_drops_readiness_and_loses_no_accepted_request(workers):
    arguments = ("--drain-delay", 2, "--workers", workers)
    with Server(*arguments) as server, load(server) as results:
        slow = socket.create_connection(("127.0.0.1", server.port), timeout=30)
        slow.sendall(b"POST /predict HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\n[")
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.get("/readyz").status_code == 503)
        n_before = len(results)
        eventually(lambda: any(isinstance(result, httpx.ConnectError) for result in results))
        with slow:  # the listener has closed, but this upload began before it did
            slow.sendall(b"]")
            assert slow.recv(4096).startswith(b"HTTP/1.1 200")
        server.process.wait(30)
    answered = [result for result in results if isinstance(result, httpx.Response)]
    assert {response.status_code for response in answered} == {200}
    assert len(answered) > n_before
    # Only a connection that the kernel had queued as the listener closed can be reset.
    kinds = Counter(type(result) for result in results)
    assert kinds[httpx.RemoteProtocolError] + kinds[httpx.ReadError] + kinds[httpx.WriteError] <= 4


def test_a_killed_worker_is_replaced_with_the_accepted_model_and_the_counts_add_up(folder):
    def workers():
        return workers_of(server)

    def send(n):
        for _ in range(n):
            assert httpx.post(f"{server.url}/predict", json=[PENGUIN] * 3, timeout=60).is_success

    with Server(folder, "--workers", 2, *FAST) as server:
        first, second = eventually(lambda: len(workers()) == 2 and workers())
        (folder / "m.onnx").write_bytes(b"broken")
        for paused in (first, second):  # so that each worker certainly serves some
            os.kill(paused, signal.SIGSTOP)
            send(10)
            os.kill(paused, signal.SIGCONT)
        eventually(lambda: server.metric("hdenet_drift_recent_rows", column="island") == 60)
        for pid in (first, second):
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: len(set(workers()) - {first, second}) == 2, 90)  # a ping may time out
        eventually(lambda: serving(server))
        send(5)
        assert server.metric("hdenet_requests_total", status="200") == 25
        assert server.metric("hdenet_rows_total") == 75


def workers_of(server):
    ready = [entry["pid"] for entry in server.entries if entry["message"] == "worker ready"]
    return [pid for pid in ready if pid in server.pids()]


def publish(server, folder, data):
    (folder / "m.onnx").write_bytes(data)
    eventually(lambda: serving(server) == version(data))


def refusal(server, folder, data):
    (folder / "m.onnx").write_bytes(data)
    return eventually(
        lambda: next((e["reason"] for e in server.entries if "break" in e.get("reason", "")), None)
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_a_version_that_was_served_can_come_back_though_it_needs_more_columns(
    folder, files, workers
):
    def n_loaded(data):
        return sum(entry.get("version") == version(data) for entry in server.entries)

    with Server(folder, "--workers", workers, *FAST) as server:
        eventually(lambda: len(workers_of(server)) == workers)
        publish(server, folder, files["fewer"])
        eventually(lambda: n_loaded(files["fewer"]) == workers)
        if workers > 1:  # their replacements never saw the first version
            for pid in (killed := workers_of(server)):
                os.kill(pid, signal.SIGKILL)
            eventually(lambda: len(set(workers_of(server)) - set(killed)) == workers)
        assert '"sex"' in refusal(server, folder, files["other"])
        publish(server, folder, files["demo"])


def test_a_regression_of_another_target_is_refused_and_inspect_says_so_first(folder, files):
    old, new = folder / "m.onnx", folder / ".new"
    old.write_bytes(files["body_mass_g"])
    new.write_bytes(files["bill_depth_mm"])
    reason = 'it predicts "bill_depth_mm", not "body_mass_g"'
    checked = cli("inspect", new, "--replaces", old)
    assert (checked.code, reason in checked.err) == (2, True)
    assert cli("inspect", old, "--replaces", old).code == 0
    with Server(folder, *FAST) as server:
        assert reason in refusal(server, folder, new.read_bytes())


def test_columns_may_move_until_a_caller_relies_on_their_order(folder, files):
    def n_logged(key, value):
        return sum(value in str(entry.get(key)) for entry in server.entries)

    with Server(folder, "--workers", 2, *FAST) as server:
        eventually(lambda: len(workers_of(server)) == 2)
        publish(server, folder, files["moved"])
        eventually(lambda: n_logged("version", version(files["moved"])) == 2)
        row = list(PENGUIN.values())[::-1]
        assert server.post("/v1/models/m:predict", json={"instances": [row]}).is_success
        assert "without names" in refusal(server, folder, files["other"])
        eventually(lambda: n_logged("reason", "without names") == 2)


# Reading fails while a file named `fault` exists, as it does while a network disk is away.
FLAKY = """
import pathlib, sys
from hdenet.__main__ import run
read = pathlib.Path.read_bytes
def flaky(path):
    if path.with_name("fault").exists():
        raise OSError(5, "Input/output error")
    return read(path)
pathlib.Path.read_bytes = flaky
run()
"""


def test_a_load_that_failed_for_a_passing_reason_is_tried_again(folder, files):
    with Server(folder, *FAST, command=[sys.executable, "-c", FLAKY]) as server:
        (folder / "fault").touch()
        (folder / ".new").write_bytes(files["other"])
        (folder / ".new").replace(folder / "m.onnx")
        eventually(lambda: server.metric("hdenet_model_load_failed"))
        (folder / "fault").unlink()
        eventually(lambda: serving(server) == version(files["other"]))
        assert server.metric("hdenet_model_load_failed") == 0
        assert server.metric("hdenet_reloads_total", outcome="failed") == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_checks_the_files_and_restarts_nothing(folder, files, workers):
    with Server(folder, "--workers", workers, "--poll-interval", 1000) as server:
        pids = eventually(lambda: len(workers_of(server)) == workers and workers_of(server))
        (folder / "m.onnx").write_bytes(files["other"])
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.metric("hdenet_reloads_total", outcome="loaded") == workers)
        assert serving(server) == version(files["other"])
        assert workers_of(server) == pids


def test_workers_end_with_a_killed_parent():
    def have_ended():
        with contextlib.suppress(psutil.NoSuchProcess):
            alive = [p for p in below if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
            return not alive

    with Server("--workers", 2) as server:
        eventually(lambda: len(workers_of(server)) == 2)
        below = list(map(psutil.Process, server.pids()[1:]))
        server.process.kill()
        eventually(have_ended)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", server.port))


def test_several_workers_need_no_temporary_folder(folder, files, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    with Server(folder, "--workers", 2, *FAST, env={"TMPDIR": str(temporary)}) as server:
        eventually(lambda: len(workers_of(server)) == 2)
        server.predict([PENGUIN])
        assert server.metric("hdenet_rows_total") == 1
        assert not list(temporary.iterdir())
        shutil.rmtree(temporary)
        publish(server, folder, files["other"])
        server.predict([PENGUIN])
        assert server.metric("hdenet_rows_total") == 2
