"""The run over time, in a bounded number of intervals."""

from collections import Counter
from dataclasses import dataclass, field
from math import exp, log

from storeload.results.record import Moment

_MOST_INTERVALS = 720
_STEPS_PER_E = 50  # Latencies are kept to 2% here, which is enough for a chart.


@dataclass
class _Interval:
    users: int = 0
    samples: int = 0
    decoded_bytes: int = 0
    failures: int = 0
    latencies: Counter[int] = field(default_factory=Counter)

    def joined(self, other: "_Interval") -> "_Interval":
        return _Interval(
            max(self.users, other.users),
            self.samples + other.samples,
            self.decoded_bytes + other.decoded_bytes,
            self.failures + other.failures,
            self.latencies + other.latencies,
        )

    def percentile(self, percent: float) -> float | None:
        left = self.latencies.total() * percent / 100
        for step in sorted(self.latencies):
            left -= self.latencies[step]
            if left <= 0:
                return float(f"{exp(step / _STEPS_PER_E):.3g}")
        return None


class Timeline:
    """Intervals start at one second, and double whenever there would be too many."""

    def __init__(self) -> None:
        self._width = 1.0
        self._intervals: list[_Interval] = []

    def _at(self, time: float) -> _Interval:
        while time >= self._width * _MOST_INTERVALS:
            padded = [*self._intervals, _Interval()]
            self._intervals = [first.joined(second) for first, second in zip(padded[::2], padded[1::2], strict=False)]
            self._width *= 2
        position = max(0, int(time / self._width))
        while position >= len(self._intervals):
            self._intervals.append(_Interval(self._intervals[-1].users if self._intervals else 0))
        return self._intervals[position]

    def succeeded(self, time: float, milliseconds: float, samples: int, decoded_bytes: int) -> None:
        interval = self._at(time)
        interval.samples += samples
        interval.decoded_bytes += decoded_bytes
        interval.latencies[round(log(max(milliseconds, 0.001)) * _STEPS_PER_E)] += 1

    def failed(self, time: float) -> None:
        self._at(time).failures += 1

    def set_users(self, time: float, users: int) -> None:
        self._at(time).users = users

    def moments(self, end: float) -> list[Moment]:
        """The last takes in whatever came after it, since a sliver of an interval would give a wild rate."""
        self._at(end)
        count = max(1, round(end / self._width))
        intervals = self._intervals[:count]
        for late in self._intervals[count:]:
            intervals[-1] = intervals[-1].joined(late)
        return [
            Moment(
                start=position * self._width,
                seconds=self._width if position < count - 1 else end - position * self._width,
                users=interval.users,
                batches=interval.latencies.total(),
                samples=interval.samples,
                decoded_bytes=interval.decoded_bytes,
                failures=interval.failures,
                p50_ms=interval.percentile(50),
                p95_ms=interval.percentile(95),
            )
            for position, interval in enumerate(intervals)
        ]
