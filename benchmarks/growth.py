"""Memory at ten times the samples, and at ten times the run time: python -m benchmarks.growth

The arrays' chunks are absent, so a dataset of any length costs no disk, and each batch still makes its request.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import zarr

from benchmarks.footprint import watch
from benchmarks.scoreboard import conclude
from tests.support.locust import started, target_flags
from tests.support.servers import nginx

SAMPLES, SECONDS, MOST = 10**7, 10, 1.05


def _peak(folder: Path, samples: int, seconds: int) -> float:
    zarr.create_array(
        folder / "bucket" / "data.zarr", shape=(samples, 64), chunks=(256, 64), dtype="u1", overwrite=True
    )
    with nginx(folder) as server:
        flags = (*target_flags(*server.locate("bucket/data.zarr")), "--client", "direct", "--transport", "fast")
        with started(folder, "zarr", "--headless", *flags, "-u", 16, "-t", seconds) as run:
            peak = max(reading.megabytes for reading in watch(run))
            assert run.code == 0, run.output
    return peak


def main() -> None:
    with TemporaryDirectory() as scratch:
        base = _peak(Path(scratch), SAMPLES, SECONDS)
        peaks = {
            "samples": _peak(Path(scratch), 10 * SAMPLES, SECONDS),
            "run time": _peak(Path(scratch), SAMPLES, 10 * SECONDS),
        }
    conclude(
        [
            (f"memory at ten times the {what}", f"{peak / base:.3f}x of {base:.0f} MB", f"{MOST}x", peak / base <= MOST)
            for what, peak in peaks.items()
        ]
    )


if __name__ == "__main__":
    main()
