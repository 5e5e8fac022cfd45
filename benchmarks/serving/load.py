"""Load on a server of this machine, from the core that the server does not use."""

import json
import os
import re
import select
import socket
import tempfile
import time
from collections import deque
from pathlib import Path

from benchmarks.serving.bodies import Request
from tests.environments import run

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
ON_SERVER_CORE = ("taskset", "-c", str(SERVER_CORE))
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def wrk(port: int, request: Request, connections: int, seconds: int) -> dict:
    """As fast as the server answers. Latency is in microseconds."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(request.raw())
        script = Path(__file__).with_name("request.lua")
        options = ("-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", script)
        output = run(
            "taskset",
            "-c",
            CLIENT_CORE,
            "wrk",
            *options,
            f"http://127.0.0.1:{port}",
            "--",
            file.name,
        )
    return json.loads(output.splitlines()[-1])


def at_fixed_rate(
    port: int, request: Request, rate: float, seconds: float, connections: int = 64
) -> list[tuple[int, float]]:
    """Each request's status and seconds, counted from when it was due, even if it had to wait."""
    raw, n_requests = request.raw(), int(rate * seconds)
    sockets = [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]
    idle, busy, results, n_sent = deque(sockets), {}, [], 0
    time.sleep(0.1)
    start = time.perf_counter()
    while (busy or n_sent < n_requests) and time.perf_counter() < start + 3 * seconds:
        due = start + n_sent / rate
        if idle and n_sent < n_requests and due <= time.perf_counter():
            busy[connection := idle.popleft()] = [due, b""]
            connection.sendall(raw)
            n_sent += 1
        for connection in select.select(list(busy), [], [], 0)[0]:
            busy[connection][1] += connection.recv(1 << 16)
            head, gap, body = busy[connection][1].partition(b"\r\n\r\n")
            if gap and len(body) >= int(_CONTENT_LENGTH.search(head)[1]):
                results.append(
                    (int(head.split()[1]), time.perf_counter() - busy.pop(connection)[0])
                )
                idle.append(connection)
    for connection in sockets:
        connection.close()
    return results
