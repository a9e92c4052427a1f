"""The arithmetic of a target's figures, against NumPy's."""

import numpy as np
import pytest

from storeload.results.figures import Figures
from storeload.results.histogram import Histogram
from storeload.results.tally import MOST_EPOCHS, Tally
from storeload.results.timeline import Timeline


def good(seconds, **more):
    return Figures(seconds=seconds, samples=10, decoded_bytes=100, requests=2, wire_bytes=150, **more)


@pytest.mark.parametrize("median_ms", [0.4, 104, 30_000])
def test_percentiles_are_right_to_three_digits(median_ms):
    latencies = np.random.default_rng(0).lognormal(np.log(median_ms), 0.5, 5000)
    tally = Tally(10**6, paced=False, cached=False)
    for number, milliseconds in enumerate(latencies):
        tally.add(number, 0, 1, 0, good(milliseconds / 1000))
    found = tally.fields(1, "http")["latency_ms"]
    expected = [*np.percentile(latencies, [50, 95, 99, 100], method="inverted_cdf"), latencies.mean()]
    assert [found.p50, found.p95, found.p99, found.max, found.mean] == pytest.approx(expected, rel=0.006)


def test_a_failure_adds_its_traffic_and_nothing_else():
    tally = Tally(2, paced=False, cached=False)
    tally.add(0, 0, 0.1, 0, good(0.1))
    tally.add(1, 0, 9, 0, Figures(seconds=9, cause="timeout", detail="first", requests=3, wire_bytes=7, retries=2))
    fields = tally.fields(9, "http")
    counts = ("batches", "samples", "decoded_bytes", "failures", "requests", "wire_bytes", "retries")
    assert [fields[key] for key in counts] == [1, 10, 100, 1, 5, 157, 2]
    assert (fields["latency_ms"].max, fields["errors"]) == (100, {"timeout": 1})
    assert (fields["first_batches_ms"], fields["epochs"][0].samples) == ([100, None], 10)


def test_with_a_rate_the_latency_counts_from_the_due_time():
    tally = Tally(1, paced=True, cached=False)
    tally.add(0, 2, 2.1, 2, good(0.1))
    fields = tally.fields(3, "http")
    assert (fields["latency_ms"].p50, fields["service_ms"].p50) == (2100, 100)


@pytest.mark.parametrize(("counted_by", "requests"), [(None, None), ("TileDB", 2)])
def test_what_was_not_counted_is_null_and_never_zero(counted_by, requests):
    tally = Tally(1, paced=False, cached=False)
    tally.add(0, 0, 1, 0, good(1))
    fields = tally.fields(1, counted_by)
    assert (fields["requests"], fields["retries"], fields["cache_hits"]) == (requests, None, None)


def test_the_list_of_epochs_is_bounded_and_the_totals_are_not():
    tally = Tally(1, paced=False, cached=False)
    for number in range(MOST_EPOCHS + 5):
        tally.add(number, number, number + 1, 0, good(1))
    fields = tally.fields(MOST_EPOCHS + 5, "http")
    assert (len(fields["epochs"]), fields["batches"]) == (MOST_EPOCHS, MOST_EPOCHS + 5)


def test_merged_histograms_equal_one_of_all_their_values():
    values = np.random.default_rng(1).lognormal(3, 1, 300)
    whole, first, second = Histogram(), Histogram(), Histogram()
    for position, value in enumerate(values):
        whole.record(value)
        (first if position % 3 else second).record(value)
    merged = Histogram(first.encode())
    merged.merge(second.encode())
    assert list(merged.buckets()) == list(whole.buckets())


@pytest.mark.parametrize("seconds", [0.2, 10.02, 3600, 86_400])
def test_a_timeline_of_any_length_is_short_and_loses_nothing(seconds):
    timeline = Timeline()
    for time in np.linspace(0, seconds, 20_000):
        timeline.succeeded(time, 50, 10, 100)
    moments = timeline.moments(seconds)
    assert len(moments) <= 720
    assert sum(moment.samples for moment in moments) == 200_000
    assert sum(moment.seconds for moment in moments) == pytest.approx(seconds)
    assert [moment.batches / moment.seconds for moment in moments] == pytest.approx(
        [20_000 / seconds] * len(moments), rel=0.05
    )
    assert moments[-1].p50_ms == pytest.approx(50, rel=0.02)
