import json

import pytest

from storeload.results.pairing import compare
from storeload.results.stored import MAX_FILE_BYTES
from tests.support.in_process import storeload
from tests.support.records import result, store, target

WHOLE = result().model_dump_json()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (WHOLE[:200], "truncated"),
        ("", "truncated"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "not written by storeload"),
        ('{"format_version": 1, "kind": []}', "not written by storeload"),
        ('{"format_version": 2}', "newer format version 2"),
        (WHOLE.replace('"batches":1000', '"batches":"many"'), "targets.0.batches"),
        (WHOLE.replace('"seconds":10.0', '"seconds":NaN'), "finite"),
        (WHOLE.replace('"samples":256000', f'"samples":{10**400}'), "too many digits"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_exits_2_with_the_reason(tmp_path, content, reason):
    (tmp_path / "result.json").write_text(content)
    done = storeload("summary", tmp_path)
    assert (done.code, done.out) == (2, "")
    assert reason in done.err


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "result.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert "over the limit of 64 MiB" in storeload("summary", tmp_path).err


def test_a_folder_must_hold_exactly_one_record(tmp_path):
    assert "No such file" in storeload("summary", tmp_path / "absent").err
    assert "holds no results" in storeload("summary", tmp_path).err
    store(tmp_path, result())
    store(tmp_path, compare([(result(), result())], 0.1))
    assert "result.json and comparison.json" in storeload("summary", tmp_path).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows_gives_the_same_summary(tmp_path, encoding):
    (tmp_path / "copy.json").write_text(json.dumps(json.loads(WHOLE), indent=1), encoding, newline="\r\n")
    assert storeload("summary", tmp_path / "copy.json") == storeload("summary", store(tmp_path, result()))


def test_two_stored_results_are_one_pair(tmp_path):
    base, head = store(tmp_path / "base", result()), store(tmp_path / "head", result(target(slowdown=2)))
    done = storeload("summary", head, "--base", base)
    assert (done.code, done.out.splitlines()[0]) == (0, "## Locust summary: inconclusive")
    assert "| Median ms | 80.0 | 160 | +100% inconclusive |" in done.out
    assert "not judged from one pair" in done.out


def test_only_a_single_run_can_be_a_base(tmp_path):
    comparison = store(tmp_path, compare([(result(), result())], 0.1))
    assert "holds a comparison" in storeload("summary", store(tmp_path, result()), "--base", comparison).err
