"""One sample of every chosen array as one byte string, and back. Nothing is pickled.

    header length (4 bytes) | header: each array's form and size, in msgpack | each array's bytes | stamp (8 bytes)

pfio writes a slot's index entry before its data, so after a kill or on a full disk the entry points at whatever is
written next. The stamp names the sample and comes last, which tells a whole record from that.
"""

from ast import literal_eval
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from storeload.formats.dataset import Batch, Sample, Values

_LENGTH_BYTES = 4
_STAMP_MASK = 0x9E3779B97F4A7C15
"""Keeps a stamp from looking like a small number in some other sample's data."""
_Buffer = bytes | bytearray | memoryview


class _Form(NamedTuple):
    kind: str
    """`text`, `bytes`, `O` or `T` (an array of objects or of strings), or else a dtype as `.npy` files spell it."""
    shape: tuple[int, ...] = ()
    stacked: bool = False
    """It was a row of one array, not an item of a list."""


def stamp(index: int) -> bytes:
    return (index ^ _STAMP_MASK).to_bytes(8, "little")


@lru_cache
def _kind(dtype: np.dtype[Any]) -> str:
    if dtype.hasobject:
        raise TypeError(f"a cache cannot hold {dtype}, as some of its fields are objects")
    return repr(dtype_to_descr(dtype))


@lru_cache
def _dtype(kind: str) -> np.dtype[Any]:
    return descr_to_dtype(literal_eval(kind))


def _raw(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _packed(sample: Sample, *, stacked: bool = False) -> tuple[_Form, _Buffer]:
    if isinstance(sample, str):
        return _Form("text"), sample.encode()
    if isinstance(sample, bytes):
        return _Form("bytes"), sample
    if sample.dtype.kind in "OT":
        return _Form(sample.dtype.kind, sample.shape, stacked), msgpack.packb([_packed(item) for item in sample.flat])
    return _Form(_kind(sample.dtype), sample.shape, stacked), _raw(sample)


def _unpacked(form: _Form, data: _Buffer) -> Sample:
    if form.kind == "text":
        return str(data, "utf-8")
    if form.kind == "bytes":
        return bytes(data)
    if form.kind not in ("O", "T"):
        return np.ndarray(form.shape, _dtype(form.kind), bytearray(data))
    items = msgpack.unpackb(data, use_list=False)
    array = np.empty(len(items), form.kind)
    for position, (inner, content) in enumerate(items):
        array[position] = _unpacked(_Form(*inner), content)
    return array.reshape(form.shape)


def _rows(values: Values) -> Iterator[tuple[_Form, _Buffer]]:
    if isinstance(values, list):
        return map(_packed, values)
    if values.dtype.kind in "OT":
        return (_packed(values[row, ...], stacked=True) for row in range(len(values)))
    form, flat = _Form(_kind(values.dtype), values.shape[1:], stacked=True), _raw(values)
    width = len(flat) // len(values)
    return ((form, flat[row * width : (row + 1) * width]) for row in range(len(values)))


@lru_cache
def _header(parts: tuple[tuple[_Form, int], ...]) -> bytes:
    packed: bytes = msgpack.packb(parts)
    return len(packed).to_bytes(_LENGTH_BYTES, "little") + packed


@lru_cache
def _layout(header: bytes) -> list[tuple[_Form, slice]]:
    parts = msgpack.unpackb(header, use_list=False)
    spans = pairwise(accumulate((size for _, size in parts), initial=_LENGTH_BYTES + len(header)))
    return [(_Form(*form), slice(*span)) for (form, _), span in zip(parts, spans, strict=True)]


def to_records(batch: Batch, names: Sequence[str], indices: Sequence[int]) -> Iterator[bytes]:
    for index, *parts in zip(indices, *(_rows(batch[name]) for name in names), strict=True):
        header = _header(tuple((form, len(data)) for form, data in parts))
        yield b"".join([header, *(data for _, data in parts), stamp(index)])


def _values(forms: Sequence[_Form], parts: Sequence[memoryview]) -> Values:
    first = forms[0]
    alike = first.stacked and forms.count(first) == len(forms)
    if alike and first.kind not in ("O", "T"):
        return np.ndarray((len(parts), *first.shape), _dtype(first.kind), bytearray().join(parts))
    samples = list(map(_unpacked, forms, parts))
    return np.stack(samples) if alike else samples


def to_batch(records: Sequence[bytes], names: Sequence[str]) -> Batch:
    """Every value is copied out of its record, into memory of the batch's own."""
    layouts = [
        _layout(record[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(record[:_LENGTH_BYTES], "little")])
        for record in records
    ]
    views = [memoryview(record) for record in records]
    return {
        name: _values(
            [layout[column][0] for layout in layouts],
            [view[layout[column][1]] for view, layout in zip(views, layouts, strict=True)],
        )
        for column, name in enumerate(names)
    }
