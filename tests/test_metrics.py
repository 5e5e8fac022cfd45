"""What the alerts and the dashboards need of the metrics."""

import pytest
from prometheus_client import REGISTRY

from hdenet.serving.capacity import Capacity
from hdenet.serving.settings import Settings
from tests.running import Server


@pytest.mark.parametrize("workers", [1, 2])
def test_the_counts_of_401_and_404_start_at_zero(workers):
    with Server("--workers", workers) as server:
        samples = server.samples("hdenet_requests_total", model="")
        assert {sample.labels["status"]: sample.value for sample in samples} == {"401": 0, "404": 0}


def test_the_queue_gauges_hold_a_short_peak_for_thirty_seconds():
    capacity = Capacity(Settings())
    tickets = [capacity.enter(explains=False) for _ in range(3)]
    capacity.reserve(tickets[0], 900_000)
    for ticket in tickets[:2]:
        capacity.leave(ticket)

    def one_second_later():
        capacity.publish()
        return [REGISTRY.get_sample_value(f"hdenet_queue_{unit}") for unit in ("requests", "bytes")]

    assert [one_second_later() for _ in range(31)] == [[3, 900_000]] * 30 + [[1, 0]]
