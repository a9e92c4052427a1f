"""How many empty batches one Locust process carries: python -m benchmarks.harness

The samples have no bytes, so each batch makes the whole round trip to a reader and fetches nothing.
"""

import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import zarr

from benchmarks.scoreboard import conclude
from tests.support.locust import headless

LEAST, ROUNDS, SECONDS, USERS = 8000, 3, 5, 64
BARE = """
import gevent
from locust import User, task

class Bare(User):
    @task
    def nothing(self):
        self.environment.events.request.fire(request_type="", name="", response_time=1, response_length=0)
        gevent.sleep(0)
"""


def _ours(folder: Path) -> float:
    arguments = ("-H", folder / "empty.zarr", "--client", "direct", "-u", USERS, "-t", SECONDS, "--readers", 1)
    target = headless(folder, "zarr", *arguments).target
    return target["batches"] / target["seconds"]


def _bare(folder: Path) -> float:
    headless(folder, folder / "bare.py", "-u", USERS, "-r", USERS, "-t", SECONDS, "--json-file", "bare")
    (entry,) = json.loads((folder / "bare.json").read_text())
    return entry["num_requests"] / (entry["last_request_timestamp"] - entry["start_time"])


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        zarr.create_array(folder / "empty.zarr", shape=(10**9, 0), chunks=(256, 1), dtype="u1")
        (folder / "bare.py").write_text(BARE)
        ours, bare = map(median, zip(*((_ours(folder), _bare(folder)) for _ in range(ROUNDS)), strict=True))
    figure = f"{ours:,.0f}, which is {ours / bare:.2f}x a Locust task that does nothing"
    conclude([("empty batches a second in one Locust process", figure, f"{LEAST:,}", ours >= LEAST)])


if __name__ == "__main__":
    main()
