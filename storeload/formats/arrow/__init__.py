"""Arrow IPC files and Parquet files, alone or in a folder."""

from storeload.formats.arrow.files import holds_data_files
from storeload.storage.store import Store


async def recognises(store: Store) -> bool:
    return await holds_data_files(store)
