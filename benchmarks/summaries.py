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
    """The median of five, and the summary's size."""
    command = [sys.executable, "-m", "storeload.cli", "summary", *map(str, arguments)]
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        text = subprocess.run(command, capture_output=True, check=True).stdout
        seconds.append(time.perf_counter() - start)
    return median(seconds), len(text)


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
        starting = _timed(store(folder / "small", result()))[0]
        timed = {case: _timed(*arguments) for case, arguments in cases.items()}
    print(f"| Summary of {TARGETS:,} targets | Seconds (target: under {LIMIT_SECONDS}) | Against 1 target | Bytes |")
    print("|:--|--:|--:|--:|")
    for case, (seconds, size) in timed.items():
        print(f"| {case} | {seconds:.2f} | {seconds / starting:.1f}x | {size:,} |")
    sys.exit(any(seconds >= LIMIT_SECONDS for seconds, _ in timed.values()))


if __name__ == "__main__":
    main()
