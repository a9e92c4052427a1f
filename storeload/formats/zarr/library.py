"""The `library` client: zarr-python on fsspec, with its defaults."""

import warnings
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.abc.store import ByteRequest, RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore, StorePath

from storeload.errors import Cause, InputError, ReadError
from storeload.formats.zarr.discovery import Node
from storeload.formats.zarr.layout import ArrayLayout
from storeload.formats.zarr.library_shards import count_empty_chunks, current_shard
from storeload.scenario.plan import Indices
from storeload.storage.causes import cause_of
from storeload.storage.meter import current_meter
from storeload.storage.store import Store


def library_settings() -> dict[str, Any]:
    return {"zarr": zarr.__version__, "async.concurrency": zarr.config.get("async.concurrency")}


class _ChunkStore(FsspecStore):
    """Sends the requests that its base class does, but counts absent chunks and checks what a range brings."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.async_fs, read_only=True, path=store.root)
        self._store = store

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        if byte_range is None:
            data = await self._store.get(key)
        elif isinstance(byte_range, SuffixByteRequest):
            data = await self._store.get(key, -byte_range.suffix)
        else:
            assert isinstance(byte_range, RangeByteRequest), "reading an array asks for no open-ended range"
            data = await self._store.get(key, byte_range.start, byte_range.end)
        if data is not None:
            return prototype.buffer.from_bytes(data)
        if current_shard.get() is None:
            self._store.missing_chunk(key)
        return None


class LibraryArray:
    def __init__(self, store: Store, node: Node) -> None:
        ArrayLayout.of(node.document, itemsize=1)  # Absurd sizes are refused before zarr-python works with them.
        try:
            # It warns of what matters only to writers, and of a filesystem that also takes blocking calls.
            with warnings.catch_warnings(action="ignore"):
                path = StorePath(_ChunkStore(store), node.path)
                metadata = zarr.AsyncArray.from_dict(path, node.document).metadata
                self._array: zarr.AsyncArray[Any] = zarr.AsyncArray(count_empty_chunks(metadata, store), path)
        except Exception as error:
            raise InputError(
                f"zarr-python {zarr.__version__} cannot open it ({type(error).__name__}: {str(error)[:300]}). "
                "Install the codec if one is missing, or choose other arrays with --arrays"
            ) from error
        dtype = self._array.dtype
        self.info = ArrayLayout.of(node.document, dtype.itemsize).info(node.path, dtype)

    async def read(self, indices: Indices) -> NDArray[Any]:
        try:
            return await self._select(indices)
        except Exception as raised:
            error = raised
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if cause_of(error, current_meter.get()) is not None:
                raise error from error.__cause__
            reason = f"zarr-python cannot decode a chunk ({type(error).__name__}: {error})"
            raise ReadError(Cause.UNDECODABLE, f"{self.info.name or 'the array'}: {reason}") from error

    async def _select(self, indices: Indices) -> NDArray[Any]:
        array = self._array
        if not array.shape:
            return np.full(len(indices), await array.getitem(()), array.dtype)
        if isinstance(indices, range):
            return np.asarray(await array.getitem(slice(indices.start, indices.stop)))
        return np.asarray(await array.get_orthogonal_selection((indices,)))
