"""How often `storeload compare` is right, in seeded simulations: python -m benchmarks.verdicts"""

import random
import sys
from collections import Counter

from storeload.results.verdict import MARGIN, judge_timing, overall

COMPARISONS = 10_000
MOST_FALSE_ALARMS, FEWEST_CAUGHT = 0.01, 0.95


def simulate(slowdown: float, noise: float = 0.05, pairs: int = 6, targets: int = 1) -> Counter[str]:
    """Verdicts when the first target's batches take `slowdown` longer.

    Each run of each target is off by its own log-normal factor. It moves throughput and latency together, as in a
    real run, so the second test gives no second chance.
    """
    generator = random.Random(0)

    def times(factor: float) -> list[float]:
        return [factor * generator.lognormvariate(0, noise) for _ in range(pairs)]

    def verdicts(factor: float) -> list[str]:
        base, head = times(1), times(factor)
        rates = [[1 / time for time in side] for side in (base, head)]
        return [
            judge_timing(base, head, more_is_better=False, margin=MARGIN, tests=2 * targets).verdict,
            judge_timing(*rates, more_is_better=True, margin=MARGIN, tests=2 * targets).verdict,
        ]

    factors = [1 + slowdown] + [1] * (targets - 1)
    return Counter(overall(each for factor in factors for each in verdicts(factor)) for _ in range(COMPARISONS))


def main() -> None:
    print("| Noise | Pairs | Targets | Same code: regressed | Same code: unchanged | 25% slower: regressed |")
    print("|--:|--:|--:|--:|--:|--:|")
    rows = []
    for noise, pairs, targets in [(0.05, 6, 1), (0.05, 3, 1), (0.05, 10, 1), (0.05, 6, 4), (0.02, 6, 1), (0.10, 6, 1)]:
        same, slower = (simulate(slowdown, noise, pairs, targets) for slowdown in (0, 0.25))
        shares = [count / COMPARISONS for count in (same["regressed"], same["unchanged"], slower["regressed"])]
        rows.append(shares)
        print(f"| {noise:.0%} | {pairs} | {targets} | {' | '.join(f'{share:.2%}' for share in shares)} |")
    false_alarms, _, caught = rows[0]
    sys.exit(false_alarms > MOST_FALSE_ALARMS or caught < FEWEST_CAUGHT)


if __name__ == "__main__":
    main()
