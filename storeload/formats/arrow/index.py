"""Opens each file's metadata once, and checks that the files make one table."""

import asyncio
from collections.abc import Sequence

import pyarrow as pa

from storeload.errors import InputError
from storeload.formats.arrow.decoders import plain_type
from storeload.formats.arrow.files import (
    FEATHER_1_MAGIC,
    IPC_MAGIC,
    PARQUET_MAGIC,
    STREAM_MAGIC,
    file_name,
    first_bytes,
)
from storeload.formats.arrow.groups import GroupedFile, fetch_tail
from storeload.formats.arrow.ipc import open_ipc
from storeload.formats.arrow.parquet import open_parquet
from storeload.storage.causes import cause_of
from storeload.storage.store import Entry, Store, together

_FILES_AT_ONCE = 16
CONVERT_STREAM = (
    "import pyarrow as pa, pyarrow.feather as f; "
    "f.write_feather(pa.ipc.open_stream('in.arrow').read_all(), 'out.arrow', chunksize=1000)"
)


def _with_sound_names(file: GroupedFile) -> GroupedFile:
    """pyarrow decodes a field's name only when it is asked for."""
    fields = list(file.schema)
    for field in fields:
        field.name  # noqa: B018
        kind = plain_type(field.type)
        fields += map(kind.field, range(kind.num_fields))
    return file


async def _open_file(store: Store, entry: Entry) -> GroupedFile:
    name = file_name(store, entry.key)
    size = entry.size or await store.async_fs._size(store.path(entry.key))
    if size is None:
        raise InputError(f"the server does not give the size of {name}. Serve it with a Content-Length")
    tail = await fetch_tail(store, entry.key, size)
    try:
        if tail.endswith(IPC_MAGIC):
            return _with_sound_names(await open_ipc(store, entry.key, size, tail))
        if tail.endswith(PARQUET_MAGIC):
            return _with_sound_names(await open_parquet(store, entry.key, size, tail))
    except (ValueError, OSError, IndexError, pa.ArrowException) as error:
        if cause_of(error) is not None:
            raise
        raise InputError(f"{name} cannot be read: {str(error).strip()}. Write or copy it again") from error
    if tail.endswith(FEATHER_1_MAGIC):
        raise InputError(f"{name} is Feather 1, which is not Arrow IPC. Write it again with pyarrow.feather")
    if size and (await first_bytes(store, entry.key)).startswith(STREAM_MAGIC):
        raise InputError(
            f"{name} is in Arrow's stream format, which has no index of its batches. "
            f'Convert it to the file format: python -c "{CONVERT_STREAM}"'
        )
    raise InputError(f"{name} does not end like an Arrow or Parquet file. If it was cut short, write or copy it again")


def _described(schema: pa.Schema) -> list[tuple[str, pa.DataType, bytes | None]]:
    return [(field.name, field.type, (field.metadata or {}).get(b"ARROW:extension:metadata")) for field in schema]


def _check_alike(first: GroupedFile, other: GroupedFile) -> None:
    if type(first) is not type(other):
        raise InputError(f"{first.key} and {other.key} mix Arrow and Parquet. Give the URL of one file or one kind")
    ours, theirs = _described(first.schema), _described(other.schema)
    if ours != theirs:
        differing = [column[0] for column in ours + theirs if column not in ours or column not in theirs]
        where = f"column {differing[0]!r}" if differing else "the order of their columns"
        raise InputError(
            f"{first.key} and {other.key} have different schemas: they differ in {where}. "
            "Give the URL of one file, or of a folder that holds one table"
        )


async def open_files(store: Store, entries: Sequence[Entry]) -> list[GroupedFile]:
    turns = asyncio.Semaphore(_FILES_AT_ONCE)

    async def open_one(entry: Entry) -> GroupedFile:
        async with turns:
            return await _open_file(store, entry)

    files = await together(map(open_one, entries))
    for file in files[1:]:
        _check_alike(files[0], file)
    return files
