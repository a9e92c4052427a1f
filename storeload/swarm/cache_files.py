"""The files in which readers share a multiprocess cache. They have no name, so no ending can leave one behind."""

import os
from tempfile import NamedTemporaryFile
from uuid import uuid4

from storeload.errors import InputError
from storeload.protocol import SharedFile
from storeload.scenario.model import Target


class CacheFiles:
    def __init__(self) -> None:
        self._descriptors: list[int] = []

    def file_for(self, target: Target, offered: SharedFile | None = None) -> SharedFile | None:
        """`offered` is the master's file, which serves if the master is on this machine."""
        if target.cache != "multiprocess" or target.cache_preload:
            return None
        if offered is not None and offered.is_at(offered.path):
            return offered
        token = uuid4().hex
        try:
            with NamedTemporaryFile(prefix=f"storeload-{token}") as file:
                self._descriptors.append(os.dup(file.fileno()))
        except OSError as error:
            raise InputError(f"cannot make the cache's file: {error.strerror}. Set TMPDIR to a local disk.") from None
        return SharedFile(path=f"/proc/{os.getpid()}/fd/{self._descriptors[-1]}", token=token)

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
