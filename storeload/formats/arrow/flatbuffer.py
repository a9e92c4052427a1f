"""Reads the positions and row counts that pyarrow keeps to itself from an IPC file's footer and headers.

Field numbers are those of Arrow's File.fbs and Message.fbs. Damage raises ValueError.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from storeload.formats.arrow.files import STREAM_MAGIC

BLOCK = np.dtype([("offset", "<i8"), ("header", "<i4"), ("padding", "<i4"), ("body", "<i8")])
_BUFFER = np.dtype([("offset", "<i8"), ("length", "<i8")])
_RECORD_BATCH = 3
MAX_ROWS = 2**40


def _number(data: bytes, code: str, at: int) -> int:
    if not 0 <= at <= len(data) - struct.calcsize(code):
        raise ValueError("its metadata points outside itself")
    return int(struct.unpack_from(code, data, at)[0])


def _follow(data: bytes, at: int) -> int:
    return at + _number(data, "<I", at)


def _field(data: bytes, table: int, number: int) -> int | None:
    vtable = table - _number(data, "<i", table)
    slot = 4 + 2 * number
    offset = _number(data, "<H", vtable + slot) if slot < _number(data, "<H", vtable) else 0
    return table + offset if offset else None


class Vector(NamedTuple):
    at: int | None
    """Where its count is stored, if it is present."""
    items: NDArray[np.void]


def _vector(data: bytes, table: int, number: int, item: np.dtype[np.void]) -> Vector:
    if (field := _field(data, table, number)) is None:
        return Vector(None, np.empty(0, item))
    at = _follow(data, field)
    count = _number(data, "<I", at)
    if at + 4 + count * item.itemsize > len(data):
        raise ValueError(f"its metadata lists {count:,} items but is too short for them")
    return Vector(at, np.frombuffer(data, item, count, at + 4))


class Footer(NamedTuple):
    dictionaries: Vector
    batches: Vector
    blocks_end: int
    """Where the last block ends in the file; 0 without any."""


def parse_footer(data: bytes, position: int) -> Footer:
    """`position` is where the footer starts in its file."""
    table = _follow(data, 0)
    dictionaries, batches = _vector(data, table, 2, BLOCK), _vector(data, table, 3, BLOCK)
    blocks = np.concatenate([dictionaries.items, batches.items])
    blocks = blocks[np.argsort(blocks["offset"])]
    numbers = np.stack([blocks["offset"], blocks["header"], blocks["body"]])
    if ((numbers < 0) | (numbers > position)).any():
        raise ValueError("its footer lists a block outside the file")
    ends = numbers.sum(axis=0)
    if (blocks["header"] < 8).any() or (ends > np.append(blocks["offset"][1:], position)).any():
        raise ValueError("its footer lists blocks that overlap")
    return Footer(dictionaries, batches, int(ends.max(initial=0)))


class Header(NamedTuple):
    rows: int
    buffers: NDArray[np.void]
    """The `offset` and `length` of each in the body."""
    codec: str | None


def _codec(message: bytes, batch: int) -> str | None:
    if (compression := _field(message, batch, 3)) is None:
        return None
    codec = _field(message, _follow(message, compression), 0)
    return "zstd" if codec is not None and _number(message, "<B", codec) else "lz4"


def parse_header(data: bytes, body_size: int) -> Header:
    # Before Arrow 0.15 a header began with its length alone.
    message = data[8:] if data.startswith(STREAM_MAGIC) else data[4:]
    table = _follow(message, 0)
    kind, content = _field(message, table, 1), _field(message, table, 2)
    if kind is None or content is None or _number(message, "<B", kind) != _RECORD_BATCH:
        raise ValueError("its footer points at something that is no record batch")
    batch = _follow(message, content)
    length = _field(message, batch, 0)
    rows = 0 if length is None else _number(message, "<q", length)
    if not 0 <= rows <= MAX_ROWS:
        raise ValueError(f"a record batch claims {rows:,} rows")
    buffers = _vector(message, batch, 2, _BUFFER).items
    offsets, lengths = buffers["offset"], buffers["length"]
    if ((offsets < 0) | (lengths < 0) | (offsets > body_size) | (lengths > body_size - offsets)).any():
        raise ValueError("a record batch has a buffer outside its body")
    return Header(rows, buffers, _codec(message, batch))
