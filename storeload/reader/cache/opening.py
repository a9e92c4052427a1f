"""Checks a target's cache settings against its dataset and this machine, and sets the cache up."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import gettempdir

import numpy as np
import psutil
from pydantic import ByteSize

from storeload.errors import InputError
from storeload.formats.dataset import Dataset
from storeload.formats.selection import Selection
from storeload.formats.values import sample_bytes
from storeload.protocol import Opening
from storeload.reader.cache.dataset import CachedDataset
from storeload.reader.cache.identity import Identity
from storeload.reader.cache.preserved import REMAKE, Preserved, check_destination, preserve
from storeload.reader.cache.records import to_batch
from storeload.reader.cache.slots import MemorySlots, PfioSlots, Slots

MAX_SAMPLES = 20_000_000
"""pfio's index has a slot for each sample, filled or not."""


@contextmanager
def _about(flag: str, subject: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{flag} {subject}: {error}.") from None
    except OSError as error:
        raise InputError(f"{flag} {subject}: {error.strerror}. Check the path, its permissions and its disk.") from None


def cache_notes(opening: Opening) -> list[str]:
    target, caches = opening.target, opening.separate_caches
    if target.cache == "none" or target.cache_preload or caches == 1:
        return []
    return [
        f"{caches} separate caches were filled, so a sample hits only where it was read before. "
        "For one cache, use --cache multiprocess in one Locust process, or --cache-preload"
    ]


def _check_room(opening: Opening, selection: Selection) -> None:
    if opening.target.cache_limit is not None:
        return
    size = selection.samples * sum(info.sample_bytes for info in selection.arrays)
    if opening.target.cache == "memory":
        room, where = psutil.virtual_memory().available, "memory"
    else:
        used = 0 if opening.shared_cache is None else os.fstat(opening.shared_cache).st_size
        room, where = shutil.disk_usage(gettempdir()).free + used, f"{gettempdir()} (TMPDIR)"
    if size > room:
        raise InputError(
            f"the samples decode to as much as {ByteSize(size).human_readable(separator=' ')}, and {where} has "
            f"{ByteSize(room).human_readable(separator=' ')} free. Set --cache-limit"
        )


def _empty_slots(opening: Opening, selection: Selection, stack: ExitStack) -> Slots:
    target = opening.target
    _check_room(opening, selection)
    if target.cache == "memory":
        return MemorySlots(target.cache_limit, None)
    slots = PfioSlots(target.cache, selection.samples, stack)
    slots.start_empty(target.cache_limit, opening.shared_cache)
    return slots


def _preloaded_slots(opening: Opening, samples: int, preserved: Preserved, stack: ExitStack) -> Slots:
    if opening.target.cache == "memory":
        if os.fstat(preserved.file.fileno()).st_size > psutil.virtual_memory().available:
            raise InputError("it is larger than the free memory. Use --cache file")
        return MemorySlots(None, preserved)
    if opening.target.cache == "readonly" and len(preserved.held) < samples:
        raise InputError(
            f"it holds {len(preserved.held):,} of the {samples:,} samples, and the readonly cache needs all. "
            "Use --cache file, or preserve a whole epoch with no --cache-limit"
        )
    slots = PfioSlots(opening.target.cache, samples, stack)
    slots.preload(preserved)
    return slots


async def _check_still_current(
    cache: CachedDataset, dataset: Dataset, names: list[str], held: list[int], seconds: float
) -> None:
    """Catches most datasets that were rewritten in place, which changes nothing in their identity."""
    try:
        async with asyncio.timeout(seconds):
            stored = await dataset.read(names, np.array(held, np.int64))
    except Exception:
        return  # A store that fails is for the trial batch and the run to report.
    records = list(filter(None, map(cache.record_of, held)))
    kept = to_batch(records, names) if len(records) == len(held) else None
    if kept is None or any(list(sample_bytes(kept[name])) != list(sample_bytes(stored[name])) for name in names):
        raise InputError(f"its samples differ from the dataset's, so one of the two has changed. {REMAKE}")


def _preserve(path: Path, identity: Identity, cache: CachedDataset) -> None:
    with _about("--cache-preserve", path):
        if (written := preserve(path, identity, cache.record_of)) < identity.samples:
            raise InputError(
                f"it was written with {written:,} of the {identity.samples:,} samples, too few for --cache readonly. "
                "For all, read a whole epoch with no --cache-limit, failures or missing chunks"
            )


async def open_cache(opening: Opening, dataset: Dataset, selection: Selection, stack: ExitStack) -> CachedDataset:
    """Closing the stack preserves the cache, if that was asked for."""
    target = opening.target
    if selection.samples > MAX_SAMPLES and (target.cache != "memory" or target.cache_preserve):
        raise InputError(f"a cache file has at most {MAX_SAMPLES:,} slots. Use --cache memory, and do not preserve it.")
    identity = Identity.of(target, dataset, selection)
    names = sorted(info.name for info in selection.arrays)
    if target.cache_preload:
        with _about("--cache-preload", target.cache_preload):
            if not target.cache_preload.is_file():
                raise InputError(f"no such file. {REMAKE}")
            preserved = Preserved(stack.enter_context(target.cache_preload.open("rb")), identity)
            cache = CachedDataset(dataset, names, _preloaded_slots(opening, selection.samples, preserved, stack))
            # A loader of the user's own may augment its samples at random.
            if preserved.held.size and identity.loader is None:
                ends = np.unique(preserved.held[[0, -1]]).tolist()
                await _check_still_current(cache, dataset, names, ends, opening.read_timeout)
        return cache
    with _about("--cache", target.cache):
        cache = CachedDataset(dataset, names, _empty_slots(opening, selection, stack))
    if target.cache_preserve and opening.preserves_cache:
        with _about("--cache-preserve", target.cache_preserve):
            if opening.separate_caches > 1:
                raise InputError(
                    f"the samples would be spread over {opening.separate_caches} separate caches. "
                    "Use one Locust process, with --cache multiprocess or one reader"
                )
            check_destination(target.cache_preserve)
        stack.callback(_preserve, target.cache_preserve, identity, cache)
    return cache
