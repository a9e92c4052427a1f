"""Lets a writer take samples in any numbers and store them in its own."""

from collections.abc import Iterator, Sequence

import numpy as np

from storeload.formats.dataset import ArrayInfo, Values

STRING_DTYPES = ("text", "json", "bytes")
_DEFAULT_CHUNK_BYTES = 1 << 20
_MAX_DEFAULT_CHUNK_SAMPLES = 4096


def default_chunk_samples(arrays: Sequence[ArrayInfo]) -> int:
    fitting = _DEFAULT_CHUNK_BYTES // max(1, sum(info.sample_bytes for info in arrays))
    return min(max(1, fitting), _MAX_DEFAULT_CHUNK_SAMPLES)


class Regrouped:
    """One array's samples, given back `size` at a time, and the rest with the last sample."""

    def __init__(self, info: ArrayInfo, size: int) -> None:
        self._info = info
        self._size = size
        self._left = info.samples
        self._waiting: list[Values] = []
        self._count = 0

    def add(self, values: Values) -> Iterator[Values]:
        if len(values) > self._left:
            raise ValueError(f"{self._info.name!r} was given more samples than declared")
        taken = 0
        while taken < len(values):
            part = values[taken : taken + self._size - self._count]
            self._waiting.append(part)
            taken, self._count, self._left = taken + len(part), self._count + len(part), self._left - len(part)
            if self._count == self._size or not self._left:
                parts, self._waiting, self._count = self._waiting, [], 0
                yield self._joined(parts)

    def _joined(self, parts: list[Values]) -> Values:
        info = self._info
        if info.shape is None or info.dtype in STRING_DTYPES:
            return [sample for part in parts for sample in part]
        stacked = [np.reshape(np.asarray(part), (len(part), *info.shape)) for part in parts]
        return np.concatenate(stacked, dtype=np.dtype(info.dtype).newbyteorder("="), casting="safe")

    def check_whole(self) -> None:
        if self._left:
            raise ValueError(f"{self._info.name!r} was given fewer samples than declared")
