"""HTTP as clients other than httpx speak it."""

import contextlib
import http.client
import json
import socket
import time

import pytest

from tests.running import PENGUIN, Server

BODY = json.dumps([PENGUIN]).encode()
READ_TIMEOUT = 0.5


@pytest.fixture(scope="module")
def impatient():
    with Server("--read-timeout", READ_TIMEOUT, "--max-body-bytes", 1000) as running:
        yield running


@pytest.fixture(scope="module")
def demo():
    with Server("--max-body-bytes", 1000) as running:
        yield running


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), 30)


def head(*lines, length=None):
    lines = ["POST /predict HTTP/1.1", "host: x", *lines]
    if length is not None:
        lines.append(f"content-length: {length}")
    return "\r\n".join([*lines, "", ""]).encode()


def reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.body = response.read()
    return response


def test_headers_that_stall_lose_their_connection(impatient):
    with connect(impatient) as stalled:
        stalled.sendall(b"POST /predict HTTP/1.1\r\nhost: ")
        assert stalled.recv(4096) == b""


@pytest.mark.parametrize("start", [head()[:-2], head("transfer-encoding: chunked") + b"0\r\n"])
def test_headers_and_trailers_that_never_end_are_refused(demo, start):
    with connect(demo) as endless:
        endless.sendall(start)
        with contextlib.suppress(ConnectionError):
            endless.sendall(b"x: " + b"x" * (2 << 20))
        assert reply(endless).status == 400


@pytest.mark.parametrize("fate", ["keep-alive", "close"])
def test_a_caller_that_reads_only_after_a_slow_upload_still_gets_its_refusal(impatient, fate):
    piece = b" " * 100_000
    with connect(impatient) as caller:
        caller.sendall(head(f"connection: {fate}", length=3 * len(piece)))
        for _ in range(3):
            time.sleep(READ_TIMEOUT)
            caller.sendall(piece)
        assert reply(caller).status == 413
        if fate == "close":
            assert caller.recv(1) == b""
        else:
            time.sleep(2 * READ_TIMEOUT)
            caller.sendall(head(length=len(BODY)) + BODY)
            assert reply(caller).status == 200


def test_a_caller_that_waits_for_leave_to_send_gets_it_or_is_told_to_close(demo):
    with connect(demo) as caller:
        caller.sendall(head("expect: 100-continue", length=len(BODY)))
        assert caller.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
        caller.sendall(BODY)
        assert not reply(caller).will_close
        caller.sendall(head("expect: 100-continue", length=2000))
        refusal = reply(caller)
        assert (refusal.status, refusal.will_close) == (413, True)


def test_a_caller_that_closes_its_sending_half_gets_its_reply(demo):
    for _ in range(5):
        with connect(demo) as caller:
            caller.sendall(head(length=len(BODY)) + BODY)
            caller.shutdown(socket.SHUT_WR)
            assert reply(caller).status == 200
            assert caller.recv(1) == b""


def test_a_second_requests_headers_that_stall_lose_their_connection_too(impatient):
    request = head(length=len(BODY)) + BODY
    with connect(impatient) as caller:
        caller.sendall(request + request[:20])
        assert reply(caller).status == 200
        caller.sendall(request[20:25])
        assert caller.recv(1) == b""


def test_requests_pipelined_on_one_connection_are_no_flood():
    with Server("--max-queue", 2) as server, connect(server) as caller:
        last = head("connection: close", length=len(BODY)) + BODY
        caller.sendall((head(length=len(BODY)) + BODY) * 99 + last)
        assert b"".join(iter(lambda: caller.recv(1 << 16), b"")).count(b"HTTP/1.1 200") == 100


@pytest.mark.parametrize("cut", [0, 72, 78, -len(BODY) - 2, -9])
def test_an_offer_of_http2_is_declined_wherever_the_request_is_cut(demo, cut):
    offer = ("connection: Upgrade, HTTP2-Settings", "upgrade: h2c", "http2-settings: AAMAAABk")
    expected, request = demo.predict([PENGUIN]), head(*offer, length=len(BODY)) + BODY
    with connect(demo) as caller:
        for _ in range(2):
            caller.sendall(request[:cut])
            time.sleep(0.05)
            caller.sendall(request[cut:])
            assert json.loads(reply(caller).body)["predictions"] == expected


@pytest.mark.parametrize("request_", [b"CONNECT /x HTTP/1.1\r\n\r\n", b"\x16\x03\x01 hello"])
def test_what_is_no_plain_http_request_is_refused(demo, request_):
    with connect(demo) as caller:
        caller.sendall(request_)
        assert reply(caller).status == 400
