"""What a result's scenario asked of each target. The result may be a stranger's file, so nothing in it is assumed."""

from contextlib import suppress

from pydantic import ValidationError

from storeload.results.record import Result
from storeload.scenario.model import TargetSettings

_KEYS = ("storage_options", "ref", "missing_chunks", "library_cache", "network", "prices")


def asked_settings(result: Result) -> dict[str, TargetSettings]:
    """By target name, with the defaults where the scenario does not say."""
    found = dict.fromkeys((target.name for target in result.targets), TargetSettings())
    tables = result.scenario.get("targets")
    for table in tables if isinstance(tables, list) else []:
        with suppress(ValidationError, TypeError, KeyError):
            found[table["name"]] = TargetSettings.model_validate({key: table[key] for key in _KEYS if key in table})
    return found
