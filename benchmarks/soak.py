"""Ten minutes under every fault, with each client and transport side by side: python -m benchmarks.soak"""

import json
import zlib
from statistics import median

import zarr

from benchmarks.footprint import Footprint, watch
from benchmarks.scoreboard import conclude
from benchmarks.small_chunks import CHUNK, PATH, small_chunks
from tests.support.locust import started, target_table, write_scenario
from tests.support.sandbox import sandbox

SECONDS, RATE, MOST = 600, 120, 1.05
FAULTS = dict.fromkeys(("throttle", "deny", "absent", "reset", "short_body", "stall", "flip"), 0.01) | {"after": 10}
WAYS = [("library", "standard", "s3"), ("direct", "standard", "gs"), ("direct", "fast", "s3")]


def _flat(readings: list[Footprint], field: str, unit: str, most: float) -> tuple[str, str, str, bool]:
    second, last = (
        median(getattr(reading, field) for reading in readings if start <= reading.seconds < start + 60)
        for start in (60, SECONDS - 60)
    )
    figure = f"{last / second:.3f}x ({last:.0f} against {second:.0f}{unit})"
    return (
        f"{'memory' if unit else 'open files'}, last minute against second",
        figure,
        f"{most}x",
        last <= most * second,
    )


def main() -> None:
    with small_chunks() as folder, sandbox(folder, {"delay": 0.02, "faults": FAULTS}) as server:
        sums = [zlib.crc32(sample) for sample in zarr.open_array(folder / PATH)[:]]
        (folder / "sums.json").write_text(json.dumps({"arrays": [{"name": "", "sample_crc32": sums}]}))
        tables = [target_table(server, PATH, scheme, client=client, transport=way) for client, way, scheme in WAYS]
        settings = {"batch_size": CHUNK, "rate": RATE, "read_timeout": 3, "verify": "sums.json", "users": 60}
        scenario = write_scenario(folder / "soak.toml", tables, missing_chunks="fail", run_time=SECONDS, **settings)
        with started(folder, "zarr", "--headless", "--scenario", scenario) as run:
            readings = watch(run)
            assert run.code == 1, run.output
        targets, log = list(run.targets.values()), server.log()
    batches, failures, dropped = (sum(target[key] for target in targets) for key in ("batches", "failures", "dropped"))
    counted = sum(target["requests"] + target["setup"]["requests"] for target in targets)
    sound = sum(
        entry["method"] == "GET" and "/c/" in entry["path"].replace("%2F", "/") and not entry["fault"] for entry in log
    )
    conclude(
        [
            _flat(readings, "megabytes", " MB", MOST),
            _flat(readings, "open_files", "", 1.25),  # Each is a connection, and their number wavers with the stalls.
            (
                "batches accounted for",
                f"{batches:,} read, {failures:,} failed, {dropped:,} dropped",
                f"the {RATE * SECONDS:,} that fell due",
                abs(batches + failures + dropped - RATE * SECONDS) <= RATE / 2,
            ),
            (
                "successes and trial batches",
                f"{batches + len(WAYS):,}",
                f"the server's {sound:,} sound chunks",
                batches + len(WAYS) == sound,
            ),
            ("requests", f"{counted:,}", f"the server's {len(log):,}", counted == len(log)),
        ]
    )


if __name__ == "__main__":
    main()
