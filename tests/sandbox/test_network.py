"""Rates are checked on the schedule's own clock. On the real one only lower bounds hold on a busy machine."""

import asyncio
import heapq
import statistics
import time

import aiohttp
import pytest

from storeload.sandbox.network import Schedule
from storeload.scenario.sandbox import Network
from tests.support.sandbox import sandbox

LATE = 0.0015


def simulate(clients, size, **network):
    """Responses a second, for clients that ask again as soon as answered, from a server whose timers are late."""
    schedule, answered, seconds = Schedule(Network(**network)), 0, 60
    events = [(0.0, client, None, 0) for client in range(clients)]
    while events[0][0] < seconds:
        now, client, due, left = heapq.heappop(events)
        if left == 0:
            answered += due is not None
            due, left = schedule.first_byte(now), size
        else:
            piece = min(left, schedule.piece_bytes)
            due, left = schedule.piece(piece, due, now), left - piece
        heapq.heappush(events, (due + LATE if due > now else now, client, due, left))
    return answered / seconds


@pytest.mark.parametrize(
    ("clients", "size", "network", "expected"),
    [
        (1, 8_000_000, {"bandwidth": "80MB"}, 10),
        (4, 1_000_000, {"bandwidth": "5MB"}, 20),
        (1, 8_000_000, {"total_bandwidth": "40MB"}, 5),
        (32, 45_000, {"total_bandwidth": "9MB", "bandwidth": "80MB", "delay": "20ms"}, 200),
        (2, 1_000_000, {"total_bandwidth": "100MB", "bandwidth": "5MB"}, 10),
        (1, 10, {"request_rate": 100}, 100),
        (64, 10, {"request_rate": 300, "delay": "20ms"}, 300),
    ],
)
def test_limits_are_met_within_two_percent_despite_late_timers(clients, size, network, expected):
    assert simulate(clients, size, **network) == pytest.approx(expected, rel=0.02)


def test_jitter_adds_a_seeded_exponential_wait():
    def waits():
        schedule = Schedule(Network(delay=0.02, jitter=0.01))
        return [schedule.first_byte(0) for _ in range(5000)]

    assert waits() == waits()
    assert min(waits()) >= 0.02
    assert (statistics.mean(waits()), statistics.stdev(waits())) == pytest.approx((0.03, 0.01), rel=0.05)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket" / "data").write_bytes(bytes(10_000))
    return tmp_path


async def fetch_together(server, count):
    async def fetch(session):
        async with session.get(f"{server.endpoint}/bucket/data") as response:
            return len(await response.read())

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return await asyncio.gather(*(fetch(session) for _ in range(count)))


@pytest.mark.parametrize(
    "network", [{"delay": 0.3}, {"bandwidth": 33_000}, {"total_bandwidth": 133_000}, {"request_rate": 10}], ids=str
)
async def test_the_server_is_never_faster_than_its_network(folder, network):
    with sandbox(folder, network) as server:
        started = time.monotonic()
        assert await fetch_together(server, 4) == [10_000] * 4
        assert time.monotonic() - started >= 0.3


async def test_delays_overlap(folder):
    """One after another, these would outlast the test's time limit."""
    with sandbox(folder, {"delay": 1}) as server:
        assert await fetch_together(server, 800) == [10_000] * 800
        assert len(server.log()) == 800


async def test_the_log_has_only_the_bytes_sent_before_the_client_left(folder):
    with sandbox(folder, {"bandwidth": 200}) as server:
        async with aiohttp.ClientSession() as session, session.get(f"{server.endpoint}/bucket/data") as response:
            await response.content.readexactly(10)
        while not server.log():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        assert 10 <= server.log()[0]["bytes"] < 10_000
