"""pfio's classes have several ways to return wrong data with no error. None may reach a batch."""

import asyncio
import errno
import fcntl
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from tempfile import TemporaryFile

import pfio.cache
import pytest

from storeload.errors import InputError
from storeload.protocol import SharedFile
from storeload.reader.cache.preserved import descriptor_path
from storeload.reader.cache.slots import PfioSlots
from tests.swarm.datasets import BATCHES, CHUNK, IMAGES, SAMPLES

CLASSES = {"file": pfio.cache.FileCache, "multiprocess": pfio.cache.MultiprocessFileCache}
FILLER = """
import sys
from contextlib import ExitStack
from storeload.reader.cache.slots import PfioSlots
print(flush=True)
sys.stdin.read()
slots = PfioSlots("multiprocess", 256, ExitStack())
slots.start_empty(None, file := open(sys.argv[1], "r+b"))
for index in range(int(sys.argv[2]), 256, 3):
    slots.put(index, bytes([index]) * (index + 1))
"""


@pytest.fixture
def shared(tmp_path):
    with (tmp_path / "token").open("w+b") as file:
        yield SharedFile(path=descriptor_path(file.fileno()), token="token")


async def assert_holds_only_true_samples(reader):
    assert (await reader.batches.cache.read(range(SAMPLES))).batch[""].tolist() == IMAGES.tolist()


def test_processes_that_fill_one_file_at_once_do_not_mix_up_samples():
    with TemporaryFile() as file, ExitStack() as stack:
        command = [sys.executable, "-c", FILLER, f"/proc/{os.getpid()}/fd/{file.fileno()}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        fillers = [stack.enter_context(subprocess.Popen([*command, str(first)], **pipes)) for first in range(3)]
        for filler in fillers:
            filler.stdout.readline()
        for filler in fillers:
            filler.stdin.close()
        assert [filler.wait() for filler in fillers] == [0, 0, 0]
        slots = PfioSlots("multiprocess", 256, stack)
        slots.start_empty(None, file)
        assert [slots.get(index) for index in range(256)] == [bytes([index]) * (index + 1) for index in range(256)]


@pytest.mark.parametrize("kind", CLASSES)
async def test_concurrent_batches_reach_pfio_from_one_thread_and_unpickled(kind, reader, shared, monkeypatch):
    calls = set()
    for name in ("get", "put"):
        real = getattr(CLASSES[kind], name)

        def watched(cache, *arguments, name=name, real=real):
            calls.add((name, threading.get_ident(), cache.do_pickle))
            return real(cache, *arguments)

        monkeypatch.setattr(CLASSES[kind], name, watched)
    async with reader(kind, client="library", cache_file=shared if kind == "multiprocess" else None) as one:
        await asyncio.gather(*map(one.read, range(BATCHES)))
        assert await one.hits(1) == SAMPLES
        await assert_holds_only_true_samples(one)
    assert calls == {(name, threading.get_ident(), False) for name in ("get", "put")}


async def test_a_reader_that_leaves_does_not_take_the_shared_cache_with_it(reader, shared):
    async with reader("multiprocess", cache_file=shared) as first:
        assert await first.hits() == 0
    async with reader("multiprocess", cache_file=shared) as second:
        assert await second.hits() == SAMPLES


async def test_readers_of_one_file_share_its_limit(reader, shared, tmp_path):
    async with (
        reader("multiprocess", cache_file=shared, cache_limit=4000) as first,
        reader("multiprocess", cache_file=shared, cache_limit=4000) as second,
    ):
        for number in range(BATCHES):
            await (first, second)[number % 2].read(number)
        assert 0 < await first.hits() == await second.hits() < SAMPLES
    assert 3900 < (tmp_path / "token").stat().st_size - 16 * SAMPLES <= 4000


async def test_a_path_that_has_come_to_lead_to_another_file_is_not_written(reader, shared, tmp_path):
    with pytest.raises(InputError, match="has ended"):
        async with reader("multiprocess", cache_file=shared.model_copy(update={"token": "other"})):
            pass
    assert (tmp_path / "token").read_bytes() == b""


@pytest.mark.filterwarnings("ignore:full")
@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
@pytest.mark.parametrize("kind", CLASSES)
async def test_a_slot_whose_data_was_never_written_is_a_miss(kind, number, reader, shared, tmp_path, monkeypatch):
    """pfio has written the index entry by then, and the next sample lands where it points."""
    writes, pwrite = iter(range(10**6)), os.pwrite

    def failing_once(descriptor, content, offset):
        if offset >= 16 * SAMPLES and next(writes) == CHUNK:
            raise OSError(number, "full")
        return pwrite(descriptor, content, offset)

    async with reader(kind, cache_file=shared if kind == "multiprocess" else None) as one:
        monkeypatch.setattr(os, "pwrite", failing_once)
        assert not any(figures.cause for figures in await one.epoch())
        assert await one.hits(1) == (SAMPLES - 1 if number == errno.ENOSPC else CHUNK)
        await assert_holds_only_true_samples(one)
        with (tmp_path / "token").open("rb") as other:
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Raises if the failed call kept its lock.


@pytest.mark.parametrize("kind", CLASSES)
async def test_a_cache_in_use_has_no_file_to_leave_behind(kind, reader, shared, temporary):
    async with reader(kind, cache_file=shared if kind == "multiprocess" else None) as one:
        await one.epoch()
        assert list(temporary.iterdir()) == []


async def test_a_temporary_folder_on_nfs_is_refused(reader, tmp_path, monkeypatch):
    (tmp_path / "stat").write_text("#!/bin/sh\necho nfs\n")
    (tmp_path / "stat").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"is on NFS.*Set TMPDIR"):
        async with reader("file"):
            pass


async def test_only_pfios_caches_need_the_extra(reader, monkeypatch):
    monkeypatch.setitem(sys.modules, "pfio", None)
    async with reader("memory") as one:
        assert [await one.hits(0), await one.hits(1)] == [0, SAMPLES]
    with pytest.raises(InputError, match=r"pip install '\.\[cache\]'$"):
        async with reader("file"):
            pass
