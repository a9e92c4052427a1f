"""Messages between the coordinator and the crews, over Locust's own link. In a single process they are plain calls.

    to a crew           prepare, go, seated, granted, halt
    to the coordinator  prepared, seat, leave, lease, report

A message calls the receiver's `on_<kind>` method, which must not block.
"""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from locust.runners import Runner

TO_CREW = "storeload_crew"
TO_COORDINATOR = "storeload_coordinator"
Receiver = Callable[[str, str, str, dict[str, Any]], None]
"""Takes the sender, the run's id, the kind and the contents."""


def listen(runner: Runner, channel: str, receiver: Receiver) -> None:
    def deliver(msg: Any, **_: object) -> None:
        receiver(msg.node_id, msg.data["run"], msg.data["kind"], msg.data["contents"])

    runner.register_message(channel, deliver)


class Outbox:
    """Each message carries its run's id, so that a straggler cannot reach the next run."""

    def __init__(self, runner: Runner, channel: str, run: str) -> None:
        self._runner, self._channel, self.run = runner, channel, run

    def send(self, kind: str, to: str | None = None, /, **contents: object) -> None:
        self._runner.send_message(self._channel, {"run": self.run, "kind": kind, "contents": contents}, client_id=to)


class Clock:
    """Seconds since the measured part began; negative in the warm-up. It needs no agreement between machines."""

    def __init__(self, now: float) -> None:
        self._zero = perf_counter() - now

    def now(self) -> float:
        return perf_counter() - self._zero
