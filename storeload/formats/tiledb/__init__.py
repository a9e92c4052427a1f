"""Dense TileDB arrays, alone or in a group."""

from storeload.storage.store import Store

_ARRAY_MARKS = {"__schema", "__array_schema.tdb"}
_GROUP_MARKS = {"__group", "__tiledb_group.tdb"}


async def recognises(store: Store) -> bool:
    return any(entry.key in _ARRAY_MARKS | _GROUP_MARKS for entry in await store.entries())
