"""A request's cost follows its size, whatever it holds and however its caller behaves."""

import contextlib
import json
import resource
import socket
import unicodedata
from pathlib import Path

import psutil
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdenet import DataError, Predictor
from hdenet.cells.unicode import normalize
from tests.costly import CASES, null_rows
from tests.interfaces import as_arrow
from tests.running import DEMO, PENGUIN, Server, eventually
from tests.test_connections import head, reply

MOST_MEGABYTES, MOST_CPU_SECONDS = 600, 20


@pytest.fixture(scope="module")
def demo():
    with Server() as running:
        yield running


def connect(server, receive_buffer=None):
    caller = socket.socket()
    if receive_buffer:
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    caller.settimeout(30)
    caller.connect(("127.0.0.1", server.port))
    return caller


def raw(request):
    return head(f"content-type: {request.content_type}", length=len(request.body)) + request.body


@pytest.mark.parametrize("case", CASES)
def test_a_costly_request_is_answered_within_caps_on_memory_and_work(demo, case):
    for pid in demo.pids():  # the kernel ends a process that passes its cap
        cap = int(sum(psutil.Process(pid).cpu_times()[:2])) + MOST_CPU_SECONDS
        resource.prlimit(pid, resource.RLIMIT_CPU, (cap, resource.RLIM_INFINITY))
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # starts its peak memory anew
    before = demo.megabytes()
    request = CASES[case](10)
    response = demo.post(request.path, content=request.body, headers=request.headers)
    assert response.status_code == request.statuses[1], response.text[:500]
    assert demo.megabytes("VmHWM") - before < MOST_MEGABYTES


@given(st.text(st.sampled_from("aé e\u0301\u0316\u1100\u1161한😀。ｶﾞ"), min_size=60, max_size=200))
def test_text_of_real_scripts_is_normalised_as_unicode_says(text):
    text = " ".join(text[i : i + 30] for i in range(0, len(text), 30))
    for form in ("NFC", "NFKC"):
        assert normalize(form, text) == unicodedata.normalize(form, text)


def test_a_cell_past_the_limit_fails_its_own_row_in_every_interface(demo):
    rows = [PENGUIN | {"island": "x" * n} for n in (100_000, 100_001)]
    at_limit, past = demo.predict(rows, "/predict?on_error=row")
    assert "unknown category" in at_limit["warnings"][0]
    assert "has 100,001 characters; the limit is 100,000" in past["error"]
    with pytest.raises(DataError, match=r"row 1.*the limit is 100,000"):
        Predictor(DEMO).predict(pa.Table.from_pylist(rows))


@pytest.mark.parametrize("batch_rows", [2, 5])
def test_arrows_compact_layouts_give_the_answers_of_plain_text(demo, batch_rows):
    islands = ["Dream", "Dream", None, "Biscoe", "Mars"]
    rows = [PENGUIN | {"island": island} for island in islands]
    table = pa.Table.from_pylist(rows).drop_columns("island")
    unused = pa.array(["Dream", "Biscoe", "Mars", *"abcdef"])
    for column in (
        pa.array(islands, pa.string_view()),
        pa.RunEndEncodedArray.from_arrays([2, 3, 4, 5], islands[1:]),
        pa.DictionaryArray.from_arrays([0, 0, None, 1, 2], unused),
        pa.DictionaryArray.from_arrays([0, 0, None, 1, 2], unused.cast(pa.string_view())),
    ):
        batches = table.append_column("island", column).to_batches(batch_rows)
        response = demo.post(
            "/predict",
            content=as_arrow(pa.Table.from_batches(batches)),
            headers=null_rows(0).headers,
        )
        assert response.json().get("predictions") == demo.predict(rows), response.text


def test_a_slow_upload_holds_only_the_bytes_that_have_arrived(demo):
    with connect(demo) as slow:
        slow.sendall(head(length=64 << 20) + b" " * 100_000)
        large = [PENGUIN | {"note": "x" * 1000}] * 2000
        for _ in range(3):
            assert len(demo.predict(large)) == 2000


def test_a_fast_start_does_not_excuse_a_trickle():
    with Server("--read-timeout", 0.5) as server, connect(server) as caller:
        caller.sendall(head(length=64 << 20) + b" " * (32 << 20))

        def is_refused():
            with contextlib.suppress(ConnectionError):
                caller.send(b" ")
            return server.metric("hdenet_requests_total", status="408")

        eventually(is_refused)


def test_unread_replies_are_bounded_and_then_dropped():
    request = raw(null_rows(3))
    limits = ("--max-queue-bytes", 20_000_000, "--read-timeout", 3)
    with Server(*limits) as server, contextlib.ExitStack() as stack:
        callers = [stack.enter_context(connect(server, 4096)) for _ in range(5)]
        for caller in callers:
            caller.sendall(request)
        statuses = sorted(caller.recv(12, socket.MSG_PEEK)[-3:] for caller in callers)
        assert (statuses[0], statuses[-1]) == (b"200", b"503")
        assert server.predict([PENGUIN])

        def is_served():
            with connect(server) as caller:
                caller.sendall(request)
                answer = reply(caller)
            return answer.status == 200 and len(json.loads(answer.body)["predictions"]) == 30_000

        eventually(is_served)


def test_a_caller_that_pipelines_without_reading_is_cut_off_in_bounded_memory():
    body = json.dumps([PENGUIN] * 5).encode()
    requests = (head(length=len(body)) + body) * 1000
    with Server("--read-timeout", 0.5) as server, connect(server, 4096) as caller:
        before = server.megabytes("VmHWM")
        with pytest.raises(ConnectionError):  # noqa: PT012
            for _ in range(1000):
                caller.sendall(requests)
        assert server.megabytes("VmHWM") - before < 50


def test_work_stops_when_its_caller_leaves_but_not_when_it_only_ends_its_sending():
    body = json.dumps([PENGUIN] * 5000).encode()
    request = (head(length=len(body)) + body).replace(b"/predict", b"/predict?explain=true")
    with Server("--max-explain-rows", 5000) as server:
        with connect(server) as running, connect(server) as waiting:
            running.sendall(request)
            eventually(lambda: server.metric("hdenet_rows_total") == 5000)
            waiting.sendall(request)
            waiting.close()
            eventually(lambda: server.metric("hdenet_requests_total", status="499") == 1)
        eventually(lambda: server.metric("hdenet_requests_total", status="499") == 2)
        assert server.metric("hdenet_rows_total") == 5000
        assert server.metric("hdenet_stage_seconds_count", stage="explain") == 0

        body = json.dumps([PENGUIN] * 100).encode()
        with connect(server) as patient:
            patient.sendall(
                (head(length=len(body)) + body).replace(b"/predict", b"/predict?explain=true")
            )
            patient.shutdown(socket.SHUT_WR)
            assert len(json.loads(reply(patient).body)["predictions"]) == 100
