"""The decoded size that a compressed chunk's header claims, to be checked before memory is spent on it."""

import struct

_BLOSC_SIZES = struct.Struct("<4xI4xI")


def blosc_size(data: bytes | memoryview) -> int:
    """Raises `ValueError` if it was cut short."""
    if len(data) < _BLOSC_SIZES.size:
        raise ValueError(f"its {len(data)} bytes are too few for a Blosc header")
    decoded, encoded = _BLOSC_SIZES.unpack_from(data)
    if encoded > len(data):  # Blosc trusts this figure, and would read past the end.
        raise ValueError(f"it holds {len(data)} of the {encoded} bytes that its Blosc header gives")
    return int(decoded)


def zstd_size(data: bytes | memoryview) -> int:
    """The first frame's size, or 0 if it is not given (RFC 8878, section 3.1.1.1)."""
    flags = int(data[4])
    single_segment = flags >> 5 & 1
    start, width = 6 - single_segment + (0, 1, 2, 4)[flags & 3], (single_segment, 2, 4, 8)[flags >> 6]
    return int.from_bytes(data[start : start + width], "little") + 256 * (width == 2)
