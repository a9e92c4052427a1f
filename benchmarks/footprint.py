"""Watches the memory and open files of a Locust process and its readers."""

import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from tests.support.locust import Locust


class Footprint(NamedTuple):
    seconds: float
    megabytes: float
    open_files: int


def watch(run: Locust) -> list[Footprint]:
    """A reading twice a second, from the first user's start until the readers end."""
    run.await_output("Ramping to")
    processes = [psutil.Process(run.process.pid), *run.descendants("storeload.reader")]
    readings, began = [], time.monotonic()
    with suppress(psutil.Error):
        while all(sizes := [process.memory_info().rss for process in processes]):
            files = sum(process.num_fds() for process in processes)
            readings.append(Footprint(time.monotonic() - began, sum(sizes) / 1e6, files))
            time.sleep(0.5)
    return readings
