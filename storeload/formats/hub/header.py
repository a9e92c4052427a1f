"""The header of a chunk: each sample's shape, and its bytes in the payload."""

import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from storeload.formats.hub import limits
from storeload.formats.hub.damage import require
from storeload.formats.hub.indexes import VERSION_PREFIX, Integers, Shape, Spans, last_samples, split_version


def _layout(data: bytes) -> tuple[int, int, int, int, int]:
    """The start, rows and columns of the shape table, its end, and the header's end as far as `data` shows it."""
    start = split_version(data)[1] + 8
    require(len(data) >= start, "the header is cut short")
    rows, columns = struct.unpack_from("<II", data, start - 8)
    require(columns <= limits.DIMENSIONS + 1 and (columns or not rows), "the number of dimensions is absurd")
    middle = start + 4 * rows * columns
    end = middle + 4 + (12 * struct.unpack_from("<I", data, middle)[0] if len(data) >= middle + 4 else 0)
    require(end <= limits.METADATA_BYTES, f"the header is over {limits.METADATA_BYTES >> 20} MiB")
    return start, rows, columns, middle, end


def header_size(data: bytes) -> int:
    """Exact if `data` holds that much; otherwise the least that it can be."""
    return _layout(data)[-1]


@dataclass(frozen=True)
class Header:
    size: int
    spans: Spans
    """Empty if the payload is all one sample."""
    dimensions: NDArray[np.uint32]
    last_with_shape: Integers

    @classmethod
    def parse(cls, data: bytes) -> "Header":
        start, rows, columns, middle, end = _layout(data)
        require(end <= len(data), "the header is cut short")
        shapes = np.frombuffer(data[start:middle], "<u4").reshape(rows, columns or 1)
        spans = Spans(np.frombuffer(data[middle + 4 : end], "<u4").reshape(-1, 3))
        return cls(end, spans, shapes[:, :-1], last_samples(shapes[:, -1]))

    @property
    def shaped_samples(self) -> int:
        return int(self.last_with_shape[-1]) + 1 if len(self.last_with_shape) else 0

    def shapes(self, samples: Integers, rank: int) -> list[Shape]:
        """A sample without a row is empty: it was appended before the tensor had any shape."""
        runs = self.last_with_shape.searchsorted(samples)
        listed = runs < len(self.dimensions)
        known = map(tuple, self.dimensions[runs[listed]].tolist())
        return [next(known) if has_row else (0,) * rank for has_row in listed.tolist()]


def _run_ends(rows: Integers) -> Integers:
    return np.flatnonzero(np.append((rows[1:] != rows[:-1]).any(axis=1), True))


def encode_header(shapes: Integers, lengths: Integers) -> bytes:
    """From each sample's dimensions and its number of bytes."""
    ends = _run_ends(shapes)
    shape_table = np.column_stack([shapes[ends], ends]).astype("<u4")
    ends = _run_ends(lengths[:, None])
    offsets = np.append(0, lengths.cumsum()[ends[:-1]])
    byte_table = np.column_stack([lengths[ends], offsets, ends]).astype("<u4")
    return b"".join(
        [
            VERSION_PREFIX,
            struct.pack("<II", *shape_table.shape),
            shape_table.tobytes(),
            struct.pack("<I", len(byte_table)),
            byte_table.tobytes(),
        ]
    )
