"""From the command to the end of the first batch, with the sample cached: python -m benchmarks.start_up"""

import time
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.scoreboard import conclude
from tests.support.locust import headless

MOST_SECONDS, ROUNDS = 5, 3


def _seconds(folder: Path, locustfile: str) -> float:
    typed = time.time()
    run = headless(folder, locustfile, "-t", 1)
    first = run.target["first_batches_ms"][0] / 1000
    return datetime.fromisoformat(run.result["started_at"]).timestamp() + first - typed


def main() -> None:
    rows = []
    with TemporaryDirectory() as scratch:
        for locustfile in ("hub", "zarr"):
            _generates_the_sample, *rounds = (_seconds(Path(scratch), locustfile) for _ in range(1 + ROUNDS))
            seconds = median(rounds)
            measure = f"first batch of `locustfiles/{locustfile}.py`"
            rows.append((measure, f"{seconds:.1f} s", f"{MOST_SECONDS} s", seconds <= MOST_SECONDS))
    conclude(rows)


if __name__ == "__main__":
    main()
