"""Says once what repeated runs each said."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from storeload.results.record import ThresholdOutcome

_Source = TypeVar("_Source")
_FIGURE = re.compile(r"(?<![\w.-])(\d+(?:,\d{3})*(?:\.\d+)?)(?![\w:-]|\.\d)")


def distinct_warnings(warnings: Iterable[tuple[_Source, str]]) -> list[tuple[str, list[_Source]]]:
    """Each warning once, with those who gave it. A figure in it that varied becomes a range."""
    alike: dict[tuple[str, ...], list[tuple[_Source, list[str]]]] = defaultdict(list)
    for source, text in warnings:
        pieces = _FIGURE.split(text)
        alike[tuple(pieces[::2])].append((source, pieces))
    return [
        (
            "".join(map(_span, zip(*(pieces for _, pieces in given), strict=True))),
            list(dict.fromkeys(source for source, _ in given)),
        )
        for given in alike.values()
    ]


def _span(pieces: Sequence[str]) -> str:
    if len(set(pieces)) == 1:
        return pieces[0]
    least, *_, most = sorted(pieces, key=lambda figure: float(figure.replace(",", "")))
    return f"{least} to {most}"


def typical_outcomes(outcomes: Iterable[ThresholdOutcome]) -> list[ThresholdOutcome]:
    """For each threshold its middle run, or the worse of the middle two: missed if at least half missed."""
    runs: dict[tuple[str, str], list[ThresholdOutcome]] = defaultdict(list)
    for outcome in outcomes:
        runs[outcome.target, outcome.threshold].append(outcome)
    return [sorted(each, key=_badness)[len(each) // 2] for each in runs.values()]


def _badness(outcome: ThresholdOutcome) -> tuple[bool, bool, float]:
    return not outcome.passed, outcome.value is None, (outcome.value or 0) * (1 if "<" in outcome.threshold else -1)
