"""What `--capacity` finds on sandboxes whose limits are known: python -m benchmarks.capacity_caps"""

from pathlib import Path

from benchmarks.scoreboard import conclude
from benchmarks.small_chunks import CHUNK, FAST, PATH, SAMPLE_BYTES, small_chunks
from tests.support.locust import headless, target_flags
from tests.support.sandbox import sandbox

TOLERANCE, STEP_TIME = 0.1, 0.1


def _capacity(folder: Path, cap: dict, *arguments: object) -> dict:
    with sandbox(folder, {"delay": 0.03, **cap}) as server:
        flags = (*target_flags(*server.locate(PATH)), *FAST, "--capacity", "--capacity-step", 3)
        return headless(folder, "zarr", *flags, *arguments).result["capacity"]


def _row(measure: str, capacity: dict, found: float, truth: float) -> tuple[str, str, str, bool]:
    met = abs(found / truth - 1) <= TOLERANCE and capacity["limit"] == "store"
    return measure, f"{found:,.3g}, limited by the {capacity['limit']}", f"{truth:,.3g} within {TOLERANCE:.0%}", met


def main() -> None:
    with small_chunks() as folder:
        by_bytes = _capacity(folder, {"total_bandwidth": "2MB"})
        by_requests = _capacity(folder, {"request_rate": 300})
        fed = _capacity(folder, {"request_rate": 300}, "--step-time", STEP_TIME, "-u", 8)
    conclude(
        [
            _row("capacity in MB/s", by_bytes, by_bytes["peak_samples_per_s"] * SAMPLE_BYTES / 1e6, 2),
            _row("capacity in requests a second", by_requests, by_requests["peak_samples_per_s"] / CHUNK, 300),
            _row("capacity in trainers", fed, fed["trainers"], 300 * STEP_TIME // 0.9),
        ]
    )


if __name__ == "__main__":
    main()
