"""Prints measurements beside their targets."""

import sys


def conclude(rows: list[tuple[str, str, str, bool]]) -> None:
    """Each row is what was measured, its figure, its target and whether that was met. A miss exits 1."""
    print("| Measure | Figure | Target | Met |\n|---|---|---|---|")
    for measure, figure, target, met in rows:
        print(f"| {measure} | {figure} | {target} | {'yes' if met else '**no**'} |")
    sys.exit(0 if all(met for *_, met in rows) else 1)
