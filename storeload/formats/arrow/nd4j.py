"""Decodes an array in ND4J's BinarySerde layout, which DataVec puts in Arrow binary cells."""

import struct
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_RANK = 32
_SPARSE, _COMPRESSED, _EMPTY = 1 << 1, 1 << 2, 1 << 3
_UNSIGNED = 1 << 23
_TYPE_FLAGS = (1 << 21) - (1 << 11) | _UNSIGNED
# Each type's code, with the flags that must agree with it.
_TYPES = {
    0: ("<f8", 1 << 14),
    1: ("<f4", 1 << 13),
    2: ("<f2", 1 << 12),
    3: ("<i8", 1 << 18),
    4: ("<i4", 1 << 17),
    5: ("<i2", 1 << 16),
    6: ("u1", 1 << 15 | _UNSIGNED),
    7: ("i1", 1 << 15),
    8: ("?", 1 << 19),
    12: ("<u2", 1 << 16 | _UNSIGNED),
    13: ("<u4", 1 << 17 | _UNSIGNED),
    14: ("<u8", 1 << 18 | _UNSIGNED),
}
_REFUSED_TYPES = {9: "string", 10: "compressed", 11: "bfloat16"}
_ORDERS = (ord("c"), ord("f"))


def decode_nd4j(cell: bytes) -> NDArray[Any]:
    """Raises ValueError for anything that is not exactly one such array."""
    if len(cell) < 16:
        raise ValueError(f"{len(cell)} bytes are too few for a header")
    rank, code, rank_again = struct.unpack_from("<iiq", cell)
    if rank != rank_again or not 0 <= rank <= MAX_RANK:
        raise ValueError("it does not begin like a BinarySerde array (the output of Nd4j.write is another layout)")
    if code not in _TYPES:
        raise ValueError(f"its element type is {_REFUSED_TYPES.get(code, f'unknown (code {code})')}")
    start = 40 + 16 * rank
    if len(cell) < start:
        raise ValueError(f"{len(cell)} bytes are too few for a header of rank {rank}")
    *sizes, flags, _, order = struct.unpack_from(f"<{2 * rank + 3}q", cell, 16)
    shape, strides = sizes[:rank], sizes[rank:]
    name, type_flags = _TYPES[code]
    dtype = np.dtype(name)
    if order not in _ORDERS or min(sizes, default=0) < 0:
        raise ValueError("its order, shape or strides are impossible")
    if flags & (_SPARSE | _COMPRESSED):
        raise ValueError("it is sparse or compressed")
    if flags & _TYPE_FLAGS != type_flags:
        raise ValueError(f"its type code says {dtype.name}, and its flags do not")
    if flags & _EMPTY or not rank or 0 in shape:
        raise ValueError("it is a scalar or empty, and the layout of those is not confirmed")
    # An axis of one element may carry any stride.
    strides = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
    reach = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if reach * dtype.itemsize != len(cell) - start or prod(shape) > reach:
        raise ValueError(f"its {len(cell) - start:,} bytes of data do not fit {dtype.name} of shape {tuple(shape)}")
    return np.ndarray(shape, dtype, cell, start, [stride * dtype.itemsize for stride in strides]).copy()
