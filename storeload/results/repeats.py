"""Says once what repeated runs each said."""

import re
from collections import defaultdict
from collections.abc import Iterable

from storeload.results.record import Result, ThresholdOutcome

_FIGURE = re.compile(r"(?<![\w.-])\d[\d,.]*(?![\w:-])")


def distinct_warnings(results: Iterable[Result]) -> dict[str, str]:
    """One wording of each warning, keyed by its text without the figures, which change from run to run."""
    return {_FIGURE.sub("#", warning): warning for result in results for warning in result.warnings}


def typical_outcomes(outcomes: Iterable[ThresholdOutcome]) -> list[ThresholdOutcome]:
    """For each threshold its middle run, or the worse of the middle two: missed if at least half missed."""
    runs: dict[tuple[str, str], list[ThresholdOutcome]] = defaultdict(list)
    for outcome in outcomes:
        runs[outcome.target, outcome.threshold].append(outcome)
    return [sorted(each, key=_badness)[len(each) // 2] for each in runs.values()]


def _badness(outcome: ThresholdOutcome) -> tuple[bool, bool, float]:
    return not outcome.passed, outcome.value is None, (outcome.value or 0) * (1 if "<" in outcome.threshold else -1)
