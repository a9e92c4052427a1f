"""Turns the bytes of a chunk into samples. Bad data is a `ValueError`."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from storeload.formats.dataset import Sample, Values
from storeload.formats.hub import limits
from storeload.formats.hub.catalogue import TensorMeta
from storeload.formats.hub.codecs import Buffer, decode_image, decode_text, unlz4
from storeload.formats.hub.damage import require
from storeload.formats.hub.header import Header
from storeload.formats.hub.indexes import Integers, Shape


def locate(header: Header, samples: Integers) -> tuple[Integers, Integers]:
    """The starts and lengths in the payload of samples that are in ascending order."""
    require(samples[-1] < header.spans.samples, f"it holds {header.spans.samples} samples, fewer than the index says")
    return header.spans.locate(samples)


def decode_chunk(meta: TensorMeta, data: bytes, samples: Integers, tile: Shape | None = None) -> Values:
    """Those samples, in ascending order, from a whole chunk. Arrays may be views of its payload."""
    header = Header.parse(data)
    payload: Buffer = memoryview(data)[header.size :]
    codec = None if meta.sample_compression else meta.chunk_compression
    alone = not header.spans.samples
    if codec == "lz4":
        payload = unlz4(payload, min(meta.sample_bytes if alone else header.spans.end, limits.DECODED_BYTES))
    if alone and not payload and not meta.text:
        # An empty sample, or a tile that was reserved and never written.
        require(samples[-1] == 0 and header.shaped_samples == 1, "it holds no samples")
        shape = tile or _shapes(meta, header, samples)[0]
        require(tile or 0 in shape, "the payload is absent")
        return [np.zeros(shape, meta.numbers)] * len(samples)
    if codec not in (None, "lz4"):
        return _cut_canvas(meta, header, payload, samples, tile)
    if alone:
        require(samples[-1] == 0, "it holds one sample, fewer than the index says")
        starts, lengths = samples, samples + len(payload)
    else:
        starts, lengths = locate(header, samples)
    if tile:
        return [_decode_array(meta, payload[starts[0] : starts[0] + lengths[0]], tile)]
    return decode_samples(meta, header, samples, payload, starts, lengths)


def decode_samples(
    meta: TensorMeta, header: Header, samples: Integers, data: Buffer, starts: Integers, lengths: Integers
) -> Values:
    """Those samples of a chunk, whose bytes lie at `starts` in `data`."""
    ends = starts + lengths
    require(ends.max() <= len(data), "the payload is cut short")
    if meta.shape is not None and not meta.sample_compression and (width := meta.sample_bytes):
        require((lengths == width).all() and not (starts % width).any(), f"a sample is not {width} bytes long")
        table = np.frombuffer(memoryview(data)[: len(data) // width * width], meta.numbers).reshape(-1, *meta.shape)
        rows = starts // width
        return table[rows[0] : rows[-1] + 1] if (rows[1:] - rows[:-1] == 1).all() else table[rows]
    view = memoryview(data)
    pieces: list[Buffer] = [view[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    if meta.text:
        if meta.sample_compression:
            pieces = [unlz4(piece, limits.DECODED_BYTES) for piece in pieces]
        return [decode_text(piece, meta.text) for piece in pieces]
    shapes = _shapes(meta, header, samples)
    return [_decode_array(meta, piece, shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _shapes(meta: TensorMeta, header: Header, samples: Integers) -> list[Shape]:
    if meta.shape is not None:
        return [meta.shape] * len(samples)
    shapes = header.shapes(samples, len(meta.max_shape))
    most = prod(meta.max_shape)
    for shape in set(shapes):
        require(prod(shape) <= most, f"a sample's shape {shape} is past the tensor's largest, {meta.max_shape}")
    return shapes


def _decode_array(meta: TensorMeta, data: Buffer, shape: Shape) -> NDArray[Any]:
    values = prod(shape)
    if not values:
        return np.empty(shape, meta.numbers)
    if meta.sample_compression == "lz4":
        data = unlz4(data, values * meta.numbers.itemsize)
    elif meta.sample_compression:
        return decode_image(data, meta.sample_compression, values).astype(meta.numbers, copy=False).reshape(shape)
    # Copied, so that a small sample does not keep a whole chunk in memory.
    return np.frombuffer(data, meta.numbers).reshape(shape).copy()


def _cut_canvas(meta: TensorMeta, header: Header, data: Buffer, samples: Integers, tile: Shape | None) -> Values:
    """The chunk is one image, with its samples side by side."""
    assert meta.chunk_compression is not None
    require(samples[-1] < header.shaped_samples, "it holds fewer samples than the index says")
    require(header.dimensions.shape[1] >= 2, "its samples are not images")
    counts = np.diff(header.last_with_shape, prepend=-1)
    widths = header.dimensions[:, 1].astype(np.int64)
    pixels = int(header.dimensions[:, 0].max()) * float(widths @ counts.astype(float))
    canvas = decode_image(data, meta.chunk_compression, int(min(pixels, limits.DECODED_BYTES))) if pixels else None
    runs = header.last_with_shape.searchsorted(samples)
    lefts = (widths * counts).cumsum()[runs] - (header.last_with_shape[runs] + 1 - samples) * widths[runs]
    found: list[Sample] = []
    for left, shape in zip(lefts.tolist(), [tile] if tile else _shapes(meta, header, samples), strict=True):
        require(len(shape) >= 2, "its samples are not images")
        part = np.empty(0) if canvas is None or 0 in shape else canvas[: shape[0], left : left + shape[1]]
        found.append(part.astype(meta.numbers).reshape(shape))
    return found
