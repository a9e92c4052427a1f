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


def _own_bytes(process: psutil.Process) -> int:
    """Without the pages of mapped files, which Linux may drop at any time and so hide a leak."""
    memory = process.memory_info()
    return memory.rss - memory.shared


def watch(run: Locust) -> list[Footprint]:
    """A reading twice a second, from the first user's start until the readers end."""
    run.await_output("Ramping to")
    processes = [psutil.Process(run.process.pid), *run.descendants("storeload.reader")]
    readings, began = [], time.monotonic()
    with suppress(psutil.Error):
        while all(sizes := [_own_bytes(process) for process in processes]):
            files = sum(process.num_fds() for process in processes)
            readings.append(Footprint(time.monotonic() - began, sum(sizes) / 1e6, files))
            time.sleep(0.5)
    return readings
