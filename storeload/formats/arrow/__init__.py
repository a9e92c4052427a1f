"""Arrow IPC files and Parquet files, alone or in a folder."""

from storeload.errors import InputError, require_extra
from storeload.formats.arrow.files import data_files, holds_data_files
from storeload.formats.dataset import Dataset
from storeload.scenario.model import Target
from storeload.storage.store import Store


async def recognises(store: Store) -> bool:
    return await holds_data_files(store)


async def open_dataset(store: Store, target: Target) -> Dataset | None:
    if target.client == "direct":
        raise InputError("there is no direct client for Arrow and Parquet, which pyarrow decodes. Use --client library")
    require_extra("arrow", "pyarrow")
    from storeload.formats.arrow.table import open_table

    files = await data_files(store)
    return await open_table(store, target, files) if files else None
