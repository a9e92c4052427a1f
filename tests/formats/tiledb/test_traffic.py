"""TileDB's own counts and settings, against the sandbox's log."""

import asyncio
import json

import numpy as np
import psutil
import pytest
import tiledb

from storeload.errors import ReadError
from storeload.formats.tiledb import contexts
from storeload.formats.tiledb.config import translated
from storeload.formats.tiledb.dense import DenseArray
from storeload.storage.meter import metering
from tests.formats.tiledb.arrays import create, open_arrays, save_group
from tests.support.sandbox import sandbox

VALUES = np.random.default_rng(0).integers(0, 256, (200, 10), dtype=np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (bucket := tmp_path_factory.mktemp("served") / "bucket").mkdir()
    save_group(bucket / "data", {"a": VALUES})
    with create(bucket / "fragments", [(0, 199), (0, 9)], [tiledb.Attr("a", np.uint8)]) as array:
        array[:100] = VALUES[:100]
        array[100:] = VALUES[100:]
    return bucket.parent


@pytest.fixture(scope="module")
def server(folder):
    with sandbox(folder) as server:
        yield server


def connect(server, options=None, **settings):
    url, located = server.locate("bucket/data")
    return open_arrays(url, storage_options=located | (options or {}), **settings)


def tile_reads(log):
    return [entry["bytes"] for entry in log if entry["path"].endswith("/a0.tdb")]


async def counted(dataset, indices):
    with metering() as meter:
        np.testing.assert_array_equal((await dataset.read(["a"], indices))["a"], VALUES[indices])
    return meter


@pytest.mark.parametrize(("options", "requests"), [({}, 1), ({"vfs.min_batch_size": 1, "vfs.min_batch_gap": 0}, 3)])
async def test_scattered_rows_are_merged_into_one_request_by_a_setting_that_is_reported(server, options, requests):
    async with connect(server, options) as (_, dataset):
        await counted(dataset, range(1))
        before = len(server.log())
        meter = await counted(dataset, np.array([0, 100, 199]))
    sizes = tile_reads(server.log()[before:])
    assert (meter.requests, meter.wire_bytes) == (requests, sum(sizes))
    assert len(sizes) == requests
    assert dataset.counted_by == "TileDB"
    assert dataset.settings["vfs.min_batch_size"] == options.get("vfs.min_batch_size", 20 * 2**20)
    assert dataset.settings["sm.io_concurrency_level"] > 0


async def test_reads_at_once_each_count_their_own_traffic_across_renewed_contexts(server, monkeypatch):
    monkeypatch.setattr(contexts, "READS_PER_CONTEXT", 2)
    async with connect(server) as (_, dataset):
        await dataset.expect(4)
        tile = (await counted(dataset, range(10)), await counted(dataset, range(10)))[1].wire_bytes
        before = len(server.log())
        for _ in range(3):
            meters = await asyncio.gather(*(counted(dataset, range(10 * tiles)) for tiles in (1, 2, 3, 4)))
            assert [(meter.requests, meter.wire_bytes) for meter in meters] == [(1, tile * n) for n in (1, 2, 3, 4)]
    assert sum(tile_reads(server.log()[before:])) == 3 * 10 * tile


async def test_opening_counts_no_more_than_tiledb_needs_and_our_checks_come_with_the_set_up(server):
    url, options = server.locate("bucket/data")
    context = tiledb.Ctx(translated(url, options))
    with tiledb.Group(url, ctx=context) as group, tiledb.open(group["a"].uri, ctx=context):
        needed = json.loads(context.get_stats(print_out=False))["counters"]["Context.VFS.read_ops_num"]
    with metering() as opening:
        async with connect(server) as (_, dataset):
            with metering() as readying:
                await dataset.expect(1)
    assert opening.requests == needed
    assert readying.requests > 0


async def test_waiting_for_a_new_context_or_an_untouched_fragment_holds_up_nobody_else(server):
    url, options = server.locate("bucket/fragments")
    async with open_arrays(url, storage_options=options, read_timeout=20) as (_, dataset):
        await counted(dataset, range(1))
        await dataset.expect(0)
        psutil.Process(server.pid).suspend()
        try:
            reads = asyncio.gather(*(counted(dataset, range(150, 160)) for _ in range(2)))
            # Were the GIL held, this would return only once the reads had timed out.
            await asyncio.sleep(0.5)
        finally:
            psutil.Process(server.pid).resume()
        await reads


async def test_tiledbs_own_three_seconds_give_way_to_the_read_timeout(server):
    async with connect(server, read_timeout=45) as (_, dataset):
        assert dataset.settings["vfs.s3.request_timeout_ms"] == 45_000


async def test_throttling_that_tiledb_absorbs_is_counted(folder):
    with sandbox(folder, {"faults": {"throttle": 0.5, "seed": 0}}) as server:
        url, options = server.locate("bucket/data/a")
        async with open_arrays(url, storage_options=options) as (_, dataset):
            meter = await counted(dataset, range(10))
        assert meter.retries == meter.statuses[503] == [entry["status"] for entry in server.log()].count(503) == 1


async def test_a_503_that_tiledb_gives_up_on_is_retried_and_counted(server, monkeypatch):
    refusals = [ReadError("throttled (503)", "Service Unavailable")] * 2
    read = DenseArray.read

    def refused_at_first(*arguments):
        if refusals:
            raise refusals.pop()
        return read(*arguments)

    monkeypatch.setattr(DenseArray, "read", refused_at_first)
    async with connect(server) as (_, dataset):
        meter = await counted(dataset, range(10))
    assert (meter.retries, meter.statuses) == (2, {503: 2})
