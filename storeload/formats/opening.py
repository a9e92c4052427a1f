"""Opens a target with its format and client.

Each package `storeload.formats.<format>` has two functions, and imports its libraries only when they are needed:

    async def recognises(store: Store) -> bool
    async def open_dataset(store: Store, target: Target) -> Dataset | None

`open_dataset` gives None if the store holds no such dataset, and raises `InputError` for one that it refuses. With
`target.arrays` it may leave the other arrays out, unless one of those named is not there.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import get_args

from storeload.errors import InputError
from storeload.formats.dataset import Dataset
from storeload.scenario.model import Format, Target
from storeload.storage.opening import open_store, protocols
from storeload.storage.store import Store


async def detect_format(store: Store) -> Format | None:
    formats: tuple[Format, ...] = get_args(Format)
    for name in formats:
        if await import_module(f"storeload.formats.{name}").recognises(store):
            return name
    return None


async def open_target_store(target: Target) -> Store:
    options = target.storage_options
    if target.client == "direct" and protocols(target.url) == ["s3"]:
        # Otherwise s3fs sends a HEAD before each GET. Other clients keep the defaults that their users get.
        options = {"max_concurrency": 1, **options}
    return await open_store(
        target.url, options, transport=target.transport, fail_on_missing=target.missing_chunks == "fail"
    )


@asynccontextmanager
async def opened(target: Target) -> AsyncIterator[tuple[Store, Dataset]]:
    store = await open_target_store(target)
    try:
        dataset = await import_module(f"storeload.formats.{target.format}").open_dataset(store, target)
        if dataset is None:
            raise InputError(f"no {target.format} dataset here")
        try:
            yield store, dataset
        finally:
            await dataset.close()
    finally:
        await store.close()
