"""The bytes that a decoded sample stands for: their count and their checksum."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from storeload.formats.dataset import Sample, Values

_VARIABLE_WIDTH = "OT"


def _little_endian_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def _encode(sample: Sample) -> bytes | memoryview:
    if isinstance(sample, str):
        return sample.encode()
    if isinstance(sample, bytes):
        return sample
    if sample.dtype.kind in _VARIABLE_WIDTH:
        return b"".join(_encode(item) for item in sample.flat)
    return _little_endian_bytes(sample).data


def sample_bytes(values: Values) -> Iterator[bytes | memoryview]:
    """Each sample as its checksum covers it: C order, little-endian, and UTF-8 for text."""
    if isinstance(values, list) or values.dtype.kind in _VARIABLE_WIDTH:
        return map(_encode, values)
    flat = _little_endian_bytes(values).data
    width = len(flat) // max(1, len(values))
    return (flat[row * width : (row + 1) * width] for row in range(len(values)))


def decoded_size(values: Values | Sample) -> int:
    if isinstance(values, str | bytes):
        return len(_encode(values))
    if isinstance(values, list):
        return sum(map(decoded_size, values))
    return sum(map(decoded_size, values.flat)) if values.dtype.kind in _VARIABLE_WIDTH else values.nbytes
