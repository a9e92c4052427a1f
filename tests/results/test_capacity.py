"""The capacity search, on stores whose limit is known."""

import pytest

from storeload.results.capacity import capacity_from, next_users
from storeload.results.record import CapacityStep


def search(cap, *, max_users=256, breaks_above=None, trainers=False, out_of_cpu=()):
    """Each user could read 100 samples a second, and the store gives at most `cap`."""
    steps, users = [], 1
    while users:
        rate = min(100 * users, cap)
        utilisation = rate / (100 * users) if trainers else None
        missed = users > (breaks_above if breaks_above is not None else users) or (trainers and utilisation < 0.9)
        steps.append(
            CapacityStep(
                **dict.fromkeys(("requests_per_s", "wire_bytes_per_s", "p50_ms", "p95_ms")),
                users=users,
                seconds=1,
                samples_per_s=rate,
                failures=0,
                utilisation=utilisation,
                out_of_cpu=list(out_of_cpu) if rate == cap else [],
                missed=["a threshold"] * missed,
            )
        )
        users = next_users(steps, max_users)
    return capacity_from(steps, max_users, trainers)


def test_a_plateau_gives_the_cap_and_the_first_step_that_nears_it():
    found = search(1500)
    assert (found.ended_by, found.limit, found.knee_users, found.peak_samples_per_s) == ("plateau", "store", 16, 1500)
    assert [step.users for step in found.steps] == [1, 2, 4, 8, 16, 32]


def test_a_plateau_while_out_of_cpu_is_the_generators():
    assert search(1500, out_of_cpu=["a reader"]).limit == "generator"


@pytest.mark.parametrize("most", [0, 1, 5, 23])
def test_a_broken_threshold_is_narrowed_down_to_the_last_users_that_keep_it(most):
    found = search(10**6, breaks_above=most)
    assert (found.ended_by, found.knee_users) == ("threshold", most)


@pytest.mark.parametrize("cap", [250, 1500, 9000])
def test_trainers_are_counted_at_90_percent_utilisation(cap):
    truth = int(cap / 90)
    assert 0.95 * truth <= search(cap, trainers=True).trainers <= truth


def test_at_its_bound_the_search_names_no_limit():
    found = search(10**6, max_users=20)
    assert (found.ended_by, found.limit, found.knee_users, found.steps[-1].users) == ("max users", None, None, 20)
