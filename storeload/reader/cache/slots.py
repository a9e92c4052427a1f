"""Where the records are kept: a slot for each sample, in memory or in one of pfio's classes."""

import fcntl
import os
import sys
from contextlib import ExitStack
from math import inf
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any, Protocol

from storeload.errors import InputError, require_extra
from storeload.reader.cache.preserved import SLOT_BYTES, Preserved, descriptor_path, empty_index
from storeload.scenario.model import Cache

_PFIO_CLASSES = {"file": "FileCache", "multiprocess": "MultiprocessFileCache", "readonly": "ReadOnlyFileCache"}


class Slots(Protocol):
    """For one thread only: pfio's classes mix samples up when threads share them, whatever they claim."""

    @property
    def frozen(self) -> bool:
        """It takes no more: it was preloaded, or a record did not fit. Nothing is ever evicted."""

    def get(self, index: int) -> bytes | None: ...

    def put(self, index: int, record: bytes) -> None: ...


def require_pfio() -> None:
    if not sys.platform.startswith("linux"):
        raise InputError("pfio's caches need Linux. Use --cache memory.")
    require_extra("cache", "pfio")


class MemorySlots:
    def __init__(self, limit: int | None, preserved: Preserved | None) -> None:
        self.frozen = preserved is not None
        self._records = dict(preserved.records()) if preserved else {}
        self._room = inf if limit is None else limit

    def get(self, index: int) -> bytes | None:
        return self._records.get(index)

    def put(self, index: int, record: bytes) -> None:
        if not self.frozen and index not in self._records:
            self._room -= len(record)
            self.frozen = self._room < 0
            if not self.frozen:
                self._records[index] = record


class PfioSlots:
    """pfio's own `get` and `put`, on a file that has no name and so cannot be left behind."""

    def __init__(self, kind: Cache, samples: int, stack: ExitStack) -> None:
        import pfio.cache

        try:
            # With one slot, as pfio makes a named file of its own and fills its index one system call at a time.
            self._cache: Any = getattr(pfio.cache, _PFIO_CLASSES[kind])(1, dir=gettempdir())
        except ValueError:
            raise InputError(f"{gettempdir()} is on NFS, which pfio refuses. Set TMPDIR to a local disk") from None
        stack.callback(self._cache.close)
        self._cache.length = samples
        self._kind = kind

    def preload(self, preserved: Preserved) -> None:
        self._cache.preload(descriptor_path(preserved.file.fileno()))
        self.get(0)  # The multiprocess class opens its file only now, and for writing.

    def start_empty(self, limit: int | None, shared: IO[bytes] | None) -> None:
        """`shared` is a file that other readers use too, and may have begun to fill."""
        cache, index_bytes = self._cache, self._cache.length * SLOT_BYTES
        cache.cache_size_limit = None if limit is None else index_bytes + limit  # pfio counts its index.
        if shared is None:
            cache.cachefp.close()
            cache.cachefp, cache.pos = TemporaryFile(), index_bytes  # noqa: SIM115
        else:
            cache.preload(descriptor_path(shared.fileno()))
            cache._frozen = False  # pfio can otherwise share a file only with processes that inherit its object.
        file = shared or cache.cachefp
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            if os.fstat(file.fileno()).st_size < index_bytes:
                file.write(empty_index(cache.length).data)
                file.flush()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)

    @property
    def frozen(self) -> bool:
        return self._kind == "readonly" or self._cache._frozen

    def get(self, index: int) -> bytes | None:
        try:
            return self._cache.get(index)  # type: ignore[no-any-return]
        except AssertionError:  # The slot points past the end of the file: its writer was cut off.
            self._unlock()
            return None

    def put(self, index: int, record: bytes) -> None:
        try:
            self._cache.put(index, record)
        except (AssertionError, OSError):  # A short write or a full quota, which is no fault of the store.
            self._cache._frozen = True
        finally:
            self._unlock()

    def _unlock(self) -> None:
        """The multiprocess class keeps its lock when a call fails, which would stop every other reader."""
        if self._kind == "multiprocess" and self._cache.cache_fd is not None:
            fcntl.flock(self._cache.cache_fd, fcntl.LOCK_UN)
