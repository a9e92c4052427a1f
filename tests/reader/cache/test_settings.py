import pytest

from storeload.errors import InputError
from storeload.scenario.build import build_scenario
from storeload.scenario.file import ScenarioFile


def built(flags, targets=1, **keys):
    file = ScenarioFile(target=[{"url": f"/data/{number}.zarr"} for number in range(targets)], **keys)
    return build_scenario(file, flags)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"cache_preload": "kept"}, "cache_preload needs a cache"),
        ({"cache_limit": "1MB"}, "cache_limit needs a cache"),
        ({"cache": "readonly"}, "needs cache_preload"),
        ({"cache": "file", "cache_preload": "kept", "cache_limit": "1MB"}, "Leave out cache_limit"),
        ({"cache": "file", "cache_preload": "kept", "cache_preserve": "kept"}, "Leave out cache_preserve"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(flags, said):
    with pytest.raises(InputError, match=said):
        built(flags)


def test_two_targets_cannot_preserve_into_one_file():
    with pytest.raises(InputError, match="2 targets would preserve"):
        built({"cache": "file", "cache_preserve": "kept"}, targets=2)


def test_a_scenarios_cache_can_be_switched_off_by_flag():
    assert built({"cache": "none"}, cache="readonly", cache_preload="kept").targets[0].cache == "none"
