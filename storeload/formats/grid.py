"""Reads samples from an array that is cut into a regular grid of chunks, as in Zarr and Hub 1.x."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from storeload.errors import Cause, InputError, ReadError
from storeload.formats.batch_memory import BatchMemory
from storeload.formats.dataset import decoding
from storeload.scenario.plan import Indices
from storeload.storage.store import FETCH_CONCURRENCY, Read, Store, each

Position = tuple[int, ...]
"""A chunk's number along each axis."""
Encoded = bytes | memoryview
Take = Callable[[Sequence[int], Sequence[Encoded | None]], Awaitable[None]]
"""Is given some places in a list of positions, and the chunks that belong there."""
_Rows = slice | NDArray[np.intp]

TOO_MANY_CHUNKS = "too many chunks"
MAX_AXES = 32
MAX_CHUNK_BYTES = 2**31
MAX_CHUNKS_PER_SAMPLE = 2**16
MAX_CHUNKS_PER_BATCH = 2**18
_HELD_BYTES = 2 * 2**20
_IN_FLIGHT_BYTES = 64 * 2**20
_LEAST_AT_ONCE = 4


class Piece(NamedTuple):
    """What one chunk gives to a batch: `batch[target] = chunk[source]`."""

    position: Position
    source: tuple[_Rows, ...]
    target: tuple[_Rows, ...]
    whole: bool
    """The target is the whole chunk, and contiguous."""


@dataclass(frozen=True)
class Grid:
    """Raises `InputError` for sizes that are malformed or past the limits."""

    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    itemsize: int

    def __post_init__(self) -> None:
        if not 0 < len(self.shape) == len(self.chunks) <= MAX_AXES:
            raise InputError(f"its shape and its chunks must have the same number of axes, at most {MAX_AXES}")
        if not all(type(size) is int and 0 <= size < 2**62 for size in self.shape + self.chunks) or 0 in self.chunks:
            raise InputError(f"its shape {self.shape} or its chunks {self.chunks} are not valid sizes")
        if self.chunk_bytes > MAX_CHUNK_BYTES:
            raise InputError(f"a chunk of {self.chunks} decodes to over 2 GiB. Rewrite it with smaller chunks")
        if self._chunks_per_sample > MAX_CHUNKS_PER_SAMPLE:
            raise InputError(f"a sample spans over {MAX_CHUNKS_PER_SAMPLE:,} chunks. Rewrite it with larger chunks")

    @property
    def chunk_bytes(self) -> int:
        return prod(self.chunks) * self.itemsize

    @property
    def sample_bytes(self) -> int:
        return prod(self.shape[1:]) * self.itemsize

    @cached_property
    def _chunks_per_sample(self) -> int:
        return prod(max(1, -(-size // chunk)) for size, chunk in zip(self.shape[1:], self.chunks[1:], strict=True))

    def check_reach(self, indices: Indices) -> None:
        """Planning millions of chunks would hold up the loop, where no time-out can end it."""
        if len(indices) * self._chunks_per_sample <= MAX_CHUNKS_PER_BATCH:
            return
        length = self.chunks[0]
        if isinstance(indices, range):
            rows = indices[-1] // length - indices[0] // length + 1
        else:
            rows = len(np.unique(indices // length))
        if (count := rows * self._chunks_per_sample) > MAX_CHUNKS_PER_BATCH:
            raise ReadError(
                TOO_MANY_CHUNKS,
                f"a batch spans {count:,} chunks, over the limit of {MAX_CHUNKS_PER_BATCH:,}. "
                "Lower --batch-size, or rewrite the array with larger chunks",
            )

    @cached_property
    def _columns(self) -> list[tuple[Position, tuple[slice, ...], tuple[slice, ...]]]:
        """The position, source and target, past the first axis, of each chunk that a sample spans."""
        axes = [list(_cut(range(size), chunk)) for size, chunk in zip(self.shape[1:], self.chunks[1:], strict=True)]
        return [tuple(zip(*parts, strict=True)) or ((), (), ()) for parts in product(*axes)]

    def plan(self, indices: Indices) -> list[Piece]:
        """Each chunk that holds any of those samples, once, in the order of the grid."""
        self.check_reach(indices)
        length = self.chunks[0]
        everything = slice(0, length) if isinstance(indices, range) and self.chunks[1:] == self.shape[1:] else None
        rows = _cut(indices, length) if isinstance(indices, range) else _group(indices, length)
        return [
            Piece((row, *column), (source, *sources), (target, *targets), bool(everything) and source == everything)
            for row, source, target in rows
            for column, sources, targets in self._columns
        ]


def _cut(span: range, length: int) -> Iterator[tuple[int, slice, slice]]:
    at, stop = span.start, span.stop
    while at < stop:
        number, offset = divmod(at, length)
        count, done = min(length - offset, stop - at), at - span.start
        yield number, slice(offset, offset + count), slice(done, done + count)
        at += count


def _group(indices: NDArray[np.int64], length: int) -> Iterator[tuple[int, _Rows, _Rows]]:
    order = np.argsort(indices, kind="stable")
    numbers, offsets = np.divmod(indices[order], length)
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(order)], strict=False):
        yield int(numbers[start]), offsets[start:stop], order[start:stop]


class Chunks(Protocol):
    """Where an array's encoded chunks lie."""

    def name(self, position: Position) -> str:
        """For messages."""

    async def fetch(self, positions: Sequence[Position]) -> Sequence[Encoded | None]:
        """In order, with None for a chunk that is absent."""

    async def stream(self, positions: Sequence[Position], take: Take, at_once: int) -> None:
        """Like `fetch`, with that many requests in flight, but hands each answer to `take` and keeps none."""


class ChunkObjects:
    """Chunks that are each one object, whose key `name` gives."""

    def __init__(self, store: Store, name: Callable[[Position], str]) -> None:
        self._store = store
        self._name = name

    def name(self, position: Position) -> str:
        return self._name(position)

    async def fetch(self, positions: Sequence[Position]) -> Sequence[Encoded | None]:
        return await self._store.fetch([Read(key) for key in map(self._name, positions)])

    async def stream(self, positions: Sequence[Position], take: Take, at_once: int) -> None:
        async def one(place: int) -> None:
            await take([place], await self.fetch([positions[place]]))

        await each(one, range(len(positions)), at_once)


class GridReader:
    """`decode` gives a chunk in the grid's full chunk shape, and may raise anything for one that is damaged.

    `decode_into`, where a codec can, fills a contiguous array of that shape instead, which saves a copy.
    """

    def __init__(
        self,
        store: Store,
        grid: Grid,
        dtype: np.dtype[Any],
        fill_value: Any,
        chunks: Chunks,
        decode: Callable[[Encoded], NDArray[Any]],
        decode_into: Callable[[Encoded, NDArray[Any]], object] | None = None,
    ) -> None:
        self._store = store
        self._grid = grid
        self._memory = BatchMemory(grid.shape[1:], dtype)
        self._fill_value = fill_value
        self._chunks = chunks
        self._decode = decode
        self._decode_into = decode_into
        self._chunk_bytes = max(1, grid.chunk_bytes)
        self._sample_bytes = grid.sample_bytes

    async def read(self, indices: Indices) -> NDArray[Any]:
        pieces = self._grid.plan(indices)
        positions = [piece.position for piece in pieces]
        size, twice_the_batch = len(pieces) * self._chunk_bytes, 2 * len(indices) * self._sample_bytes
        if len(pieces) <= _LEAST_AT_ONCE or size <= max(_HELD_BYTES, twice_the_batch):
            found = await self._chunks.fetch(positions)
            # Made only now, so that it reuses memory that is still in the processor's cache.
            batch = self._memory.empty(len(indices))
            await decoding(size, self._assemble, batch, pieces, found)
            return batch

        # Scattered samples touch far more than they need, so each chunk is used and dropped as it comes.
        async def take(places: Sequence[int], found: Sequence[Encoded | None]) -> None:
            await decoding(len(places) * self._chunk_bytes, self._assemble, batch, [pieces[at] for at in places], found)

        batch = self._memory.empty(len(indices))
        at_once = max(_IN_FLIGHT_BYTES, twice_the_batch) // self._chunk_bytes
        await self._chunks.stream(positions, take, min(max(_LEAST_AT_ONCE, at_once), FETCH_CONCURRENCY))
        return batch

    def _assemble(self, batch: NDArray[Any], pieces: list[Piece], found: Sequence[Encoded | None]) -> None:
        for (position, source, target, whole), encoded in zip(pieces, found, strict=True):
            if encoded is None:
                self._store.missing_chunk(self._chunks.name(position))
                batch[target] = self._fill_value
                continue
            try:
                if whole and self._decode_into is not None:
                    self._decode_into(encoded, batch[target[0]])
                elif (chunk := self._decode(encoded)).shape == self._grid.chunks:
                    batch[target] = chunk[source]
                else:
                    raise ValueError(f"it decodes to the shape {chunk.shape}, not {self._grid.chunks}")
            except Exception as error:
                raise ReadError(Cause.UNDECODABLE, f"{self._chunks.name(position)}: {error}") from error
