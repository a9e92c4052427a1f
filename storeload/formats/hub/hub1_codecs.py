"""Decodes a Hub 1.x chunk, into no more memory than its shape needs."""

import zlib
from collections.abc import Callable
from math import prod
from typing import Any, Literal

import msgpack
import numcodecs
import numpy as np
from numpy.typing import NDArray

from storeload.errors import InputError
from storeload.formats.frames import blosc_size, zstd_size
from storeload.formats.hub.codecs import Buffer, decode_image, unlz4
from storeload.formats.hub.damage import require
from storeload.formats.hub.indexes import Shape

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


def _blosc(data: Buffer, size: int) -> Buffer:
    require(blosc_size(data) == size, "its Blosc header does not match it")
    return bytes(numcodecs.Blosc().decode(data))


def _zstd(data: Buffer, size: int) -> Buffer:
    # Given a buffer, numcodecs refuses more than fits but leaves the end of it unwritten for less.
    require(zstd_size(data) == size, "its Zstandard header does not match it")
    decoded = np.empty(size, np.uint8)
    numcodecs.Zstd().decode(data, out=decoded)
    return decoded.data


def _inflate(data: Buffer, size: int) -> Buffer:
    stream = zlib.decompressobj(_ZLIB_OR_GZIP)
    decoded = stream.decompress(data, size + 1)
    require(stream.eof, f"it does not end within {size:,} bytes")
    return decoded


_UNPACKERS: dict[str | None, Callable[[Buffer, int], Buffer]] = {
    None: lambda data, _: data,
    "lz4": unlz4,
    "blosc": _blosc,
    "zstd": _zstd,
    "zlib": _inflate,
    "gzip": _inflate,
}


def _images(data: Buffer, codec: str, dtype: np.dtype[Any], shape: Shape) -> NDArray[Any]:
    """Hub's own codec: a MessagePack document that holds an image file, or a list of them."""
    files = msgpack.unpackb(data)[0]["items"]
    files = files if isinstance(files, list) else [files]
    chunk = np.empty(shape, dtype)
    for file, values in zip(files, chunk.reshape(len(files), -1), strict=True):
        values[:] = decode_image(file, codec, len(values)).reshape(len(values))
    return chunk


def chunk_decoder(
    compressor: dict[str, Any] | None, dtype: np.dtype[Any], shape: Shape, order: Literal["C", "F"]
) -> Callable[[Buffer], NDArray[Any]]:
    codec = None if compressor is None else str(compressor.get("id"))
    if codec == "png":
        return lambda data: _images(data, "png", dtype, shape)
    if codec not in _UNPACKERS:
        raise InputError(f"its codec is {codec!r:.40}, which storeload does not decode. Choose other tensors")
    unpack, size = _UNPACKERS[codec], prod(shape) * dtype.itemsize
    return lambda data: np.frombuffer(unpack(data, size), dtype).reshape(shape, order=order)
