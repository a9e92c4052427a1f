"""1,000 users on a store with a known delay: python -m benchmarks.crowd"""

from benchmarks.scoreboard import conclude
from benchmarks.small_chunks import FAST, PATH, small_chunks
from tests.support.locust import headless, target_flags
from tests.support.sandbox import sandbox

USERS, DELAY_MS, SECONDS, TOLERANCE = 1000, 1000, 20, 0.03


def main() -> None:
    with small_chunks() as folder, sandbox(folder, {"delay": DELAY_MS / 1000}) as server:
        target = headless(folder, "zarr", *target_flags(*server.locate(PATH)), *FAST, "-u", USERS, "-t", SECONDS).target
        logged = len(server.log())
    latency, counted = target["latency_ms"], target["requests"] + target["setup"]["requests"]
    conclude(
        [
            (
                f"median of {USERS:,} users behind a delay of {DELAY_MS:,} ms",
                f"{latency['p50']:,.0f} ms (p99 {latency['p99']:,.0f} ms)",
                f"within {TOLERANCE:.0%}",
                abs(latency["p50"] / DELAY_MS - 1) <= TOLERANCE,
            ),
            ("their requests", f"{counted:,}", f"the server's {logged:,}", counted == logged),
        ]
    )


if __name__ == "__main__":
    main()
