"""Dense TileDB arrays, alone or in a group."""

from storeload.errors import InputError, require_extra
from storeload.formats.dataset import Dataset
from storeload.scenario.model import Target
from storeload.storage.store import Store

_MARKS = {"__schema", "__array_schema.tdb", "__group", "__tiledb_group.tdb"}


async def recognises(store: Store) -> bool:
    return any(entry.key in _MARKS for entry in await store.entries())


async def open_dataset(store: Store, target: Target) -> Dataset | None:
    if target.client == "direct":
        raise InputError("there is no direct client for TileDB. Use --client library")
    if target.transport == "fast":
        raise InputError("TileDB does its own I/O and cannot use --transport fast. Use --transport standard")
    require_extra("tiledb", "tiledb")
    from storeload.formats.tiledb.dataset import open_arrays

    return await open_arrays(store, target)
