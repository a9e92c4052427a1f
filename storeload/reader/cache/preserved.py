"""A preserved cache: a file in pfio's layout, followed by what pfio leaves out.

    16 bytes a sample: offset, and length or -1 | records | description (JSON) | its length (8 bytes) | magic

The description comes last, so a file that was cut short has none.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from storeload.errors import InputError
from storeload.reader.cache.identity import Identity

FORMAT_VERSION = 1
REMAKE = "Make one with --cache-preserve FILE --epochs 1"
SLOT_BYTES = 16
_MAGIC = b"storeload cache\n"
_TAIL_BYTES = 8 + len(_MAGIC)
_LONGEST_DESCRIPTION = 2**24


class _Versioned(BaseModel):
    format_version: int


class _Description(_Versioned):
    identity: Identity


def empty_index(samples: int) -> NDArray[np.int64]:
    return np.tile(np.array([0, -1], np.int64), (samples, 1))


def descriptor_path(descriptor: int) -> str:
    """Reaches an open file that has no name, or whose name has since gone to another file."""
    return f"/proc/self/fd/{descriptor}"


def _description(file: IO[bytes]) -> tuple[int, bytes]:
    """Where it starts, and its text; empty if the file has none."""
    end = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    length = int.from_bytes(file.read(8), "little")
    if file.read() != _MAGIC or length > min(end, _LONGEST_DESCRIPTION):
        return 0, b""
    return file.seek(end - length), file.read(length)


class Preserved:
    """A file that has been found whole, and of this very dataset."""

    def __init__(self, file: IO[bytes], identity: Identity) -> None:
        self.file = file
        broken = InputError(f"not a whole storeload cache file. {REMAKE}")
        records_end, text = _description(file)
        try:
            if _Versioned.model_validate_json(text).format_version > FORMAT_VERSION:
                raise InputError(f"written by a newer storeload. Upgrade, or remake it. {REMAKE}")
            stored = _Description.model_validate_json(text).identity
        except ValidationError:
            raise broken from None
        if differences := "; ".join(stored.differences(identity)):
            raise InputError(f"made from another dataset ({differences}). {REMAKE}")
        if stored.files_differ(identity):
            raise InputError(f"the dataset's files have changed since it was made. {REMAKE}")
        if records_end < identity.samples * SLOT_BYTES:
            raise broken
        file.seek(0)
        self._index = np.frombuffer(file.read(identity.samples * SLOT_BYTES), np.int64).reshape(-1, 2)
        self.held = np.flatnonzero(self._index[:, 1] >= 0)
        """The samples that it has."""
        offsets, lengths = self._index[self.held].T
        # Records lie end to end in the samples' order, so any other index is a damaged one.
        if not np.array_equal(np.append(offsets, records_end), self._index.nbytes + np.append(0, lengths.cumsum())):
            raise broken

    def records(self) -> Iterator[tuple[int, bytes]]:
        self.file.seek(self._index.nbytes)
        for index in self.held.tolist():
            yield index, self.file.read(self._index[index, 1])


def check_destination(path: Path) -> None:
    """An earlier cache file is replaced, but nothing else is."""
    if path.is_file():
        with path.open("rb") as file:
            replaceable = bool(_description(file)[1]) or not path.stat().st_size
    else:
        replaceable = not path.exists()
    if not replaceable:
        raise InputError("it exists and is not a storeload cache file. Remove it, or name another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=path.parent).close()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file gets a name only once it is whole, where the filesystem allows that, so even a kill leaves no part."""
    partial, nameless = path.with_name(f".storeload-{os.getpid()}"), None
    with suppress(AttributeError, OSError):
        nameless = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    try:
        with partial.open("wb") if nameless is None else os.fdopen(nameless, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                # Python follows the link in /proc only if it is given some descriptor.
                os.link(descriptor_path(nameless), partial, src_dir_fd=nameless)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def preserve(path: Path, identity: Identity, record_of: Callable[[int], bytes | None]) -> int:
    """Gives the number of samples written."""
    index = empty_index(identity.samples)
    description = _Description(format_version=FORMAT_VERSION, identity=identity).model_dump_json().encode()
    with _replacing(path) as file:
        file.seek(index.nbytes)
        for sample in range(identity.samples):
            if (record := record_of(sample)) is not None:
                index[sample] = file.tell(), file.write(record)
        file.write(description + len(description).to_bytes(8, "little") + _MAGIC)
        file.seek(0)
        file.write(index.data)
    return int((index[:, 1] >= 0).sum())
