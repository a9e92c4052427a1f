"""What counts as a hit, and what is never kept."""

import asyncio
import json
from types import SimpleNamespace
from zlib import crc32

import psutil
import pytest

from storeload.errors import Cause, InputError
from storeload.formats.dataset import ArrayInfo
from storeload.formats.writer import Layout, make_writer
from tests.support.sandbox import sandbox
from tests.swarm.datasets import BATCHES, CHUNK, IMAGES, SAMPLES, chunk_reads


@pytest.fixture
def sums(tmp_path):
    path = tmp_path / "sums.json"
    path.write_text(json.dumps({"arrays": [{"name": "", "sample_crc32": [crc32(image) for image in IMAGES]}]}))
    return path


@pytest.mark.parametrize("kind", ["memory", "file"])
async def test_trial_and_warm_up_batches_leave_the_first_epoch_cold(kind, reader, sums):
    async with reader(kind, verify=sums, order="shuffled-samples") as one:
        assert [await one.hits(-1), await one.hits(0), await one.hits(1)] == [0, 0, SAMPLES]


@pytest.mark.parametrize("kind", ["memory", "file"])
async def test_past_the_limit_the_store_is_asked_for_exactly_the_misses(kind, reader, tmp_path, sums):
    with sandbox(tmp_path) as server:
        url, options = server.locate("bucket/data.zarr", "http")
        async with reader(kind, url, storage_options=options, cache_limit=3900, verify=sums) as one:
            await one.epoch()
            before = len(server.log())
            warm = await one.epoch(1)
        hits = sum(figures.cache_hits for figures in warm)
        assert 0 < hits < 3900 / IMAGES[0].nbytes
        assert hits % CHUNK, "one batch should be part hit, part miss"
        assert not any(figures.cause for figures in warm)
        assert chunk_reads(server.log()[before:]) == list(range(hits // CHUNK, BATCHES))


async def test_the_trial_batch_leaves_deeplakes_own_cache_cold(reader, tmp_path):
    arrays = [ArrayInfo("images", "uint8", SAMPLES, (4, 4), 16)]
    writer = make_writer("hub", str(tmp_path / "bucket/hub"), {}, arrays, Layout(chunk_samples=100))
    writer.append({"images": IMAGES})
    writer.finish()
    with sandbox(tmp_path) as server:
        url, options = server.locate("bucket/hub", "http")
        settings = {"storage_options": options, "library_cache": "64MB", "batch_size": SAMPLES}
        async with reader("none", url, "library", "hub", **settings) as one:
            assert one.opened.requests == len(server.log())
            cold, warm = await one.read(0), await one.read(1)
    assert (cold.wire_bytes >= IMAGES.nbytes, warm.wire_bytes) == (True, 0)


async def test_concurrent_misses_of_one_sample_are_all_misses(reader):
    async with reader("file") as one:
        landed = await asyncio.gather(*(one.read(epoch * BATCHES) for epoch in range(4)))
    assert [figures.cache_hits for figures in landed] == [0, 0, 0, 0]


@pytest.mark.parametrize("client", ["direct", "library"])
async def test_a_fill_value_is_reported_in_every_epoch_and_is_never_a_hit(client, reader, data):
    (data / "c/3/0/0").unlink()
    async with reader("memory", client=client) as one:
        await one.epoch()
        warm = await one.epoch(1)
    expected = [(0, 1) if number == 3 else (CHUNK, 0) for number in range(BATCHES)]
    assert [(figures.cache_hits, figures.missing_chunks) for figures in warm] == expected


@pytest.mark.parametrize(("damage", "cause"), [(b"short", Cause.UNDECODABLE), (bytes(160), Cause.MISMATCH)])
async def test_a_failed_batch_is_read_from_the_store_again(damage, cause, reader, data, sums):
    chunk = data / "c/3/0/0"
    whole = chunk.read_bytes()
    async with reader("memory", verify=sums) as one:
        chunk.write_bytes(damage)
        assert (await one.read(3)).cause == cause
        chunk.write_bytes(whole)
        landed = [await one.read(3), await one.read(3)]
    assert [(figures.cause, figures.cache_hits) for figures in landed] == [(None, 0), (None, CHUNK)]


async def test_verify_catches_a_sample_that_was_damaged_in_the_cache(reader, tmp_path, sums):
    file = tmp_path / "kept"
    async with reader("memory", cache_preserve=file) as one:
        await one.epoch()
    file.write_bytes(file.read_bytes().replace(IMAGES[25].tobytes(), bytes(16)))
    async with reader("readonly", cache_preload=file, verify=sums) as one:
        failed = [(figures.cause, figures.detail) for figures in await one.epoch() if figures.cause]
    assert failed == [(Cause.MISMATCH, "array '', sample 25")]


async def test_a_cache_that_would_not_fit_is_refused_unless_it_is_limited(reader, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=IMAGES.nbytes - 1))
    with pytest.raises(InputError, match="--cache-limit"):
        async with reader("memory"):
            pass
    async with reader("memory", cache_limit=1000) as one:
        assert await one.hits() == 0
