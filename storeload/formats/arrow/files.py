"""Finds the data files under a URL."""

from pathlib import PurePosixPath

from storeload.errors import Cause, ReadError
from storeload.storage.store import Entry, Store

IPC_MAGIC = b"ARROW1"
PARQUET_MAGIC = b"PAR1"
STREAM_MAGIC = b"\xff\xff\xff\xff"
_SUFFIXES = {".arrow", ".arrows", ".feather", ".ipc", ".parquet", ".parq", ".pq"}
_DETECTION_LISTINGS = 16


async def first_bytes(store: Store, key: str) -> bytes:
    """Enough to tell the kind of file; empty if there is no file, or it is too short to be one of ours."""
    if not key and "/" not in store.root:
        return b""  # A bucket.
    try:
        return await store.get(key, 0, 8) or b""
    except ReadError as error:
        if error.cause != Cause.SHORT_BODY:
            raise
        return b""


async def _visible(store: Store, folder: str) -> list[Entry]:
    return [entry for entry in await store.entries(folder) if not PurePosixPath(entry.key).name.startswith((".", "_"))]


async def holds_data_files(store: Store) -> bool:
    if (await first_bytes(store, "")).startswith((IPC_MAGIC, PARQUET_MAGIC, STREAM_MAGIC)):
        return True
    folders = [""]
    for _ in range(_DETECTION_LISTINGS):
        entries = await _visible(store, folders.pop())
        if any(not entry.is_folder and PurePosixPath(entry.key).suffix.lower() in _SUFFIXES for entry in entries):
            return True
        folders += [entry.key for entry in reversed(entries) if entry.is_folder]
        if not folders:
            break
    return False
