"""The versions and settings in which a base and a head differ: the likely causes of a change."""

from collections.abc import Iterator

from pydantic import ValidationError

from storeload.results.comparable import matched
from storeload.results.comparison import Difference
from storeload.results.record import Result, TargetResult
from storeload.scenario.model import Scenario

_RUN_SETTINGS = ("epochs", "run_time", "warmup", "seed", "readers", "prefetch")


def differences(base: Result, head: Result) -> Iterator[Difference]:
    yield from _between("", _circumstances(base), _circumstances(head))
    asked_of_base, asked_of_head = _asked(base), _asked(head)
    for one, other in matched(base, head):
        # A setting that only one client has says nothing that the clients' names do not.
        shared = [key for key in one.settings if key in other.settings]
        before = _reading(one, shared) | asked_of_base.get(one.name, {})
        after = _reading(other, shared) | asked_of_head.get(other.name, {})
        yield from _between(f"{other.name}: ", before, after)


def _between(prefix: str, before: dict[str, object], after: dict[str, object]) -> Iterator[Difference]:
    for name in before | after:
        base, head = ("none" if side.get(name) is None else str(side[name]) for side in (before, after))
        if base != head:
            yield Difference(name=prefix + name, base=base, head=head)


def _circumstances(result: Result) -> dict[str, object]:
    environment = result.environment
    return {
        **environment.libraries,
        "Python": environment.python,
        "platform": environment.platform,
        "cores": environment.cores,
        "workers": environment.workers,
        **{key: result.scenario.get(key) for key in _RUN_SETTINGS},
    }


def _reading(target: TargetResult, settings: list[str]) -> dict[str, object]:
    return {
        **{key: target.settings[key] for key in settings},
        "URL": "sample" if target.simulated else target.url,  # A sandbox has a new port in each run.
        "format": target.format,
        "client": target.client,
        "transport": target.transport,
        "cache": target.cache,
        "counted by": target.counted_by,
    }


def _asked(result: Result) -> dict[str, dict[str, object]]:
    """By target, the settings that only the scenario records. Another release's scenario may not be readable."""
    try:
        targets = Scenario.model_validate(result.scenario).targets
    except ValidationError:
        return {}
    return {
        target.name: {
            "verified": target.verify is not None,
            "cache_limit": target.cache_limit,
            "library_cache": target.library_cache,
            **{f"network {key}": value for key, value in target.network or () if key != "faults"},
        }
        for target in targets
    }
