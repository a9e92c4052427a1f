import pytest

from storeload.results.thresholds import judge
from storeload.scenario.model import Scenario, Target
from storeload.scenario.thresholds import parse_threshold
from tests.support.records import target


def outcomes(measured, *thresholds):
    wanted = Target(name="mnist", url="s3://b/d", format="zarr", client="library", thresholds=list(thresholds))
    return [(each.value, each.passed) for each in judge(measured, Scenario(targets=[wanted]))]


@pytest.mark.parametrize(
    ("threshold", "value", "passed"),
    [
        ("p50<81ms", 80, True),
        ("p90<0.1s", 100, False),
        ("p95<=0.12s", 120, True),
        ("p99<150ms", 160, False),
        ("max<1s", 240, True),
        ("mnist:samples_per_s>25k", 25_600, True),
        ("mb_per_s>=21", 20, False),
        ("requests_per_batch<5", 4, True),
        ("amplification<1.2x", 1.5, False),
        ("failure_ratio<1%", 0, True),
        ("utilisation>90%", None, False),
    ],
)
def test_each_metric_is_held_against_its_limit(threshold, value, passed):
    assert outcomes([target()], threshold) == [(value, passed)]


def test_a_figure_on_its_limit_is_not_under_it_whatever_the_unit():
    seven_percent = target(batches=93, failures=7)
    assert outcomes([seven_percent], "failure_ratio<7%", "failure_ratio<=7%") == [(0.07, False), (0.07, True)]


@pytest.mark.parametrize("measured", [[], [target(batches=0, failures=5)], [target(requests=None)]])
def test_no_data_is_a_miss(measured):
    assert outcomes(measured, "requests_per_batch<5") == [(None, False)]


@pytest.mark.parametrize("typed", [" p95 < 250 ms ", "P95<0.25S", "mnist : p95<2.5e2ms"])
def test_spaces_case_and_units_do_not_change_a_limit(typed):
    threshold = parse_threshold(typed)
    assert (threshold.metric, threshold.operator, threshold.limit) == ("p95", "<", 250)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("samples_per_s", "in quotes"),
        ("samples_per_s>20,000", "without commas"),
        ("p95<1s,p99<2s", "on its own"),
        ("p95<250", "the unit of p95 is"),
        ("samples/s>100", "Did you mean 'samples_per_s'"),
        ("failure_ratio<5", "For a percentage add %"),
        ("p95=250ms", "Write it like"),
    ],
)
def test_a_mistyped_threshold_is_refused_with_the_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse_threshold(typed)
