"""Files that a release wrote must open whole in every later one. Add to `tests/data/format-*`; never rewrite it."""

import json
from pathlib import Path

import pytest

from storeload.results.stored import load
from tests.support.in_process import storeload

STORED = sorted((Path(__file__).parents[1] / "data").glob("format-*/*.json"))


def kept(stored, loaded):
    """What was loaded, without the keys that have been added since."""
    if isinstance(stored, dict):
        return {key: kept(value, loaded[key]) for key, value in stored.items()}
    return [kept(*pair) for pair in zip(stored, loaded, strict=True)] if isinstance(stored, list) else loaded


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_file_opens_whole_and_has_a_summary(path):
    stored = json.loads(path.read_text())
    assert kept(stored, load(path).model_dump(mode="json")) == stored
    outcome = storeload("summary", path)
    assert (outcome.code, "mnist-" in outcome.out) == (0, True)
