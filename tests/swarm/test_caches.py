"""Caches in real runs: the hit ratio against the server's log, and what is left on disk."""

import signal
from collections import Counter

import pytest

from tests.support.locust import has_ended, headless, started, target_flags, target_table, wait_for, write_scenario
from tests.swarm.datasets import BATCHES, DIRECT, SAMPLES, assert_counts_equal_log, chunk_reads


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def hit_ratios(target):
    return [epoch["cache_hit_ratio"] for epoch in target["epochs"]]


def test_workers_and_their_readers_fill_one_cache_that_a_later_run_preloads(tmp_path, server, temporary):
    flags = (*target_flags(*server.locate("bucket/data.zarr", "http")), *DIRECT, "--epochs", 3)
    cache = ("--cache", "multiprocess", "--cache-preserve", tmp_path / "kept")
    run = headless(tmp_path / "cold", "zarr", *flags, *cache, "--processes", 2, "--readers", 2)
    assert hit_ratios(run.target) == [0, 1, 1]
    assert Counter(chunk_reads(server.log())[4:]) == dict.fromkeys(range(BATCHES), 1)
    assert_counts_equal_log([run.target], server.log())
    assert any("served 67% of the samples" in warning for warning in run.result["warnings"])
    assert not any("separate caches" in warning for warning in run.result["warnings"])
    assert list(temporary.iterdir()) == []

    before = len(server.log())
    run = headless(tmp_path / "warm", "zarr", *flags, "--cache", "readonly", "--cache-preload", tmp_path / "kept")
    assert (hit_ratios(run.target), run.target["requests"]) == ([1, 1, 1], 0)
    assert_counts_equal_log([run.target], server.log()[before:])
    assert "zarr     data.zarr (cached: readonly)" in run.output  # Locust's own table.

    other = (*target_flags(*server.locate("bucket/packed.zarr", "http")), *DIRECT)
    run = headless(tmp_path / "other", "zarr", *other, "--cache=file", "--cache-preload", tmp_path / "kept", expect=2)
    assert "made from another dataset" in run.output


def test_each_miss_of_separate_or_limited_caches_is_a_read_in_the_servers_log(tmp_path, server):
    targets = [
        target_table(server, "bucket/data.zarr", "http", cache="memory"),
        target_table(server, "bucket/packed.zarr", "http", cache="multiprocess", cache_limit=4000),
    ]
    scenario = write_scenario(tmp_path / "s.toml", targets, client="direct", batch_size=1, epochs=2, readers=4)
    run = headless(tmp_path, "zarr", "--scenario", scenario)
    for name, target in run.targets.items():
        reads = chunk_reads(entry for entry in server.log() if name in entry["path"])[2:]
        assert 0 < target["cache_hits"] == 2 * SAMPLES - len(reads)
    assert hit_ratios(run.targets["packed.zarr"])[1] < 4000 / (16 * SAMPLES)
    separate = [warning for warning in run.result["warnings"] if "2 separate caches" in warning]
    assert [warning.partition(":")[0] for warning in separate] == ["data.zarr"]


def test_separate_caches_cannot_be_preserved(tmp_path, served):
    cache = ("--cache", "memory", "--cache-preserve", tmp_path / "kept", "--readers", 2)
    run = headless(tmp_path, "zarr", "-H", served / "bucket/data.zarr", *DIRECT, *cache, expect=2)
    assert "--cache-preserve needs one cache, and the readers would fill 2" in run.output
    assert not (tmp_path / "kept").exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_ending_leaves_a_cache_file_or_a_reader_that_holds_one(ending, tmp_path, server, temporary):
    targets = [target_table(server, "bucket/data.zarr", "http", cache=kind) for kind in ("file", "multiprocess")]
    scenario = write_scenario(tmp_path / "s.toml", targets, client="direct", batch_size=10, run_time=100, rate=50)
    with started(tmp_path, "zarr", "--headless", "--scenario", scenario) as run:
        wait_for(lambda: len(chunk_reads(server.log())) > 10)
        readers = run.descendants("storeload.reader")
        assert len(readers) >= 2
        run.process.send_signal(ending)
        assert run.code != 0
        wait_for(lambda: all(map(has_ended, readers)))
    assert list(temporary.iterdir()) == []
