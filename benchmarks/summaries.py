"""How long a summary of 1,000 targets takes, start-up included: python -m benchmarks.summaries"""

import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from storeload.results.pairing import compare
from storeload.results.record import Result
from storeload.results.verdict import MARGIN
from tests.support.records import result, store, target

TARGETS = 1000
LIMIT_SECONDS = 2


def _run(generator: random.Random) -> Result:
    return result(*(target(f"dataset_{n}", slowdown=generator.lognormvariate(0, 0.1)) for n in range(TARGETS)))


def _timed(*arguments: object) -> tuple[float, int]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "storeload.cli", "summary", *map(str, arguments)]
    text = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - start, len(text)


def main() -> None:
    generator = random.Random(0)
    pairs = [(_run(generator), _run(generator)) for _ in range(6)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        base, head = store(folder / "base", pairs[0][0]), store(folder / "head", pairs[0][1])
        cases = {
            "a result": [head],
            "two results": [head, "--base", base],
            "a comparison": [store(folder, compare(pairs, MARGIN))],
        }
        for case, arguments in cases.items():
            seconds, size = map(median, zip(*(_timed(*arguments) for _ in range(5)), strict=True))
            print(f"{case}: {seconds:.2f} s (target: under {LIMIT_SECONDS} s), {size:,} bytes")


if __name__ == "__main__":
    main()
