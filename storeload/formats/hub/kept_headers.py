"""Chunk headers are indexes, so a reader keeps them: a batch then costs one range for each chunk."""

import asyncio
from collections import OrderedDict
from weakref import WeakValueDictionary

from storeload.errors import Cause, ReadError
from storeload.formats.hub.damage import undecodable
from storeload.formats.hub.header import Header, header_size
from storeload.storage.store import Store

KEPT_BYTES = 64 << 20
_OBJECT_BYTES = 1500
_GROWTH = 3
"""A parsed header's tables take up to this many times their stored size."""


def present(key: str, data: bytes | None) -> bytes:
    """The index names only chunks that were written, so there is no fill value."""
    if data is None:
        raise ReadError(Cause.NOT_FOUND, f"{key} is absent")
    return data


def _memory(header: Header) -> int:
    return _OBJECT_BYTES + _GROWTH * header.size


class KeptHeaders:
    def __init__(self, store: Store, most_bytes: int = KEPT_BYTES) -> None:
        self._store = store
        self._room = most_bytes
        self._kept: OrderedDict[str, Header] = OrderedDict()
        self._fetching: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def kept(self, key: str) -> Header | None:
        header = self._kept.get(key)
        if header is not None:
            self._kept.move_to_end(key)
        return header

    async def get(self, key: str, likely_bytes: int) -> Header:
        # One batch fetches, on its own meter, while others wait. If it fails or is cancelled, the next one tries.
        async with self._fetching.setdefault(key, asyncio.Lock()):
            if (header := self.kept(key)) is None:
                header = self._kept[key] = await self._fetch(key, likely_bytes)
                self._room -= _memory(header)
                while self._room < 0:
                    self._room += _memory(self._kept.popitem(last=False)[1])
            return header

    async def _fetch(self, key: str, size: int) -> Header:
        while True:
            data = present(key, await self._store.first_bytes(key, size))
            with undecodable(key):
                needed = header_size(data)
                if needed <= len(data) or len(data) < size:
                    return Header.parse(data)
            size = 2 * needed
