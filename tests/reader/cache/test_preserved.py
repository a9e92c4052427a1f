import errno
import os
import shutil
from unittest.mock import Mock

import numpy as np
import pfio.cache
import pytest
import zarr

from storeload.errors import InputError
from tests.support.sandbox import sandbox
from tests.swarm.datasets import CHUNK, IMAGES, SAMPLES

KINDS = ["memory", "file", "multiprocess", "readonly"]


@pytest.fixture
def fill(reader, tmp_path):
    async def filled(*arguments, **settings):
        async with reader("file", *arguments, cache_preserve=tmp_path / "kept", **settings) as one:
            await one.epoch()
        return tmp_path / "kept"

    return filled


@pytest.fixture
def refusal(reader):
    async def refused(*arguments, **settings):
        with pytest.raises(InputError) as caught:
            async with reader(*arguments, **settings):
                pass
        return str(caught.value)

    return refused


@pytest.mark.parametrize("kind", KINDS)
async def test_a_preloaded_cache_serves_the_first_epoch_and_is_left_as_it_was(kind, fill, reader, data):
    file = await fill()
    content = file.read_bytes()
    async with reader(kind, client="library", cache_preload=file) as one:
        shutil.rmtree(data)
        assert await one.hits() == SAMPLES
        assert np.array_equal((await one.batches.cache.read(range(SAMPLES))).batch[""], IMAGES)
    assert file.read_bytes() == content


async def test_pfio_itself_finds_each_sample_in_its_slot(fill):
    file = await fill()
    with pfio.cache.ReadOnlyFileCache(SAMPLES, dir=str(file.parent)) as cache:
        cache.preload(file.name)
        assert all(image.tobytes() in cache.get(index) for index, image in enumerate(IMAGES))


@pytest.mark.parametrize("kind", KINDS)
async def test_a_missing_file_is_refused_where_pfio_would_start_cold(kind, refusal, tmp_path):
    assert "no such file. Make one with --cache-preserve" in await refusal(kind, cache_preload=tmp_path / "absent")


@pytest.mark.parametrize(
    "damaged",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[: len(content) // 2],
        lambda content: content[:8000] + content[8100:],
        lambda content: content[16:32] + content[:16] + content[32:],
    ],
    ids=["empty", "last byte", "half", "middle", "index"],
)
async def test_a_file_that_is_not_whole_is_refused(damaged, fill, refusal):
    file = await fill()
    file.write_bytes(damaged(file.read_bytes()))
    assert "not a whole storeload cache file" in await refusal("file", cache_preload=file)


async def test_a_file_of_a_later_version_is_refused(fill, refusal):
    file = await fill()
    file.write_bytes(file.read_bytes().replace(b'"format_version":1', b'"format_version":2'))
    assert "newer storeload" in await refusal("file", cache_preload=file)


async def test_another_dataset_of_the_same_shape_is_refused(fill, refusal, tmp_path, data):
    other = tmp_path / "other.zarr"
    zarr.create_array(other, data=IMAGES[::-1])
    assert f"dataset {data} in the file, {other} here" in await refusal("file", other, cache_preload=await fill())


async def test_a_dataset_that_has_grown_is_refused_where_pfio_would_give_empty_samples(fill, refusal, data):
    file = await fill()
    zarr.open_array(data).append(IMAGES[:CHUNK])
    assert "samples 400 in the file, 410 here" in await refusal("file", cache_preload=file)


async def test_other_arrays_are_refused_but_not_another_order_of_them(fill, reader, refusal, tmp_path):
    group = zarr.create_group(path := tmp_path / "group.zarr")
    for number, name in enumerate("abc"):
        group.create_array(name, data=IMAGES + number)
    file = await fill(path, arrays="a,b")
    assert "another dataset (arrays" in await refusal("file", path, arrays="a,c", cache_preload=file)
    async with reader("file", path, arrays="b,a", cache_preload=file) as one:
        assert await one.hits() == SAMPLES


@pytest.mark.parametrize(
    ("scheme", "sample", "said"),
    [
        (None, 25, "files have changed"),
        ("s3", 25, "files have changed"),
        ("gs", 25, "files have changed"),
        ("http", 0, "samples differ"),
    ],
)
async def test_a_dataset_that_was_changed_in_place_is_refused(scheme, sample, said, fill, reader, refusal, data):
    with sandbox(data.parents[1]) as server:
        url, options = server.locate("bucket/data.zarr", scheme) if scheme else (data, {})
        settings = {"storage_options": options, "cache_preload": await fill(url, storage_options=options)}
        before = len(server.log())
        async with reader("file", url, **settings) as one:
            assert await one.hits() == SAMPLES
            assert one.opened.requests == len(server.log()) - before
        zarr.open_array(data)[sample] = 7
        assert said in await refusal("file", url, **settings)


@pytest.mark.parametrize("kind", KINDS[:3])
async def test_a_partial_file_is_reported_and_stays_partial(kind, fill, reader, refusal, data, tmp_path):
    (data / "c/3/0/0").unlink()
    with pytest.raises(InputError, match="written with 390 of the 400 samples"):
        await fill()
    file = tmp_path / "kept"
    assert "holds 390 of the 400 samples" in await refusal("readonly", cache_preload=file)
    async with reader(kind, cache_preload=file) as one:
        assert [await one.hits(0), await one.hits(1)] == [390, 390]


async def test_preserving_replaces_an_earlier_cache_but_no_other_file(fill, refusal, tmp_path):
    await fill()
    file = await fill()
    file.write_text("notes")
    for taken in (file, tmp_path):
        assert "is not a storeload cache file" in await refusal("file", cache_preserve=taken)
    assert file.read_text() == "notes"


async def test_a_preserve_that_fails_leaves_the_earlier_file_and_no_other(fill, tmp_path, monkeypatch):
    file = await fill()
    inode, files = file.stat().st_ino, set(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(InputError, match=r"--cache-preserve .*kept: No space left"):
        await fill()
    assert (file.stat().st_ino, set(tmp_path.iterdir())) == (inode, files)
