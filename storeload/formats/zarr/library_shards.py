"""Counts the fill values that zarr-python uses inside shards, where no request shows them."""

from collections.abc import Iterable
from contextvars import ContextVar
from copy import copy
from math import prod
from typing import Any

import numpy as np
from zarr.abc.codec import Codec, CodecPipeline
from zarr.codecs import ShardingCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer
from zarr.core.codec_pipeline import BatchedCodecPipeline

from storeload.storage.store import Store

current_shard: ContextVar[str | None] = ContextVar("shard", default=None)
"""The key of the shard that this task is reading by ranges. What it lacks is counted here, by the chunk."""


def _touched(selection: Any, length: int) -> int:
    """How many chunks of that length a selection on one axis reaches."""
    if isinstance(selection, slice):
        return int((selection.stop - 1) // length - selection.start // length + 1)
    return len(np.unique(np.asarray(selection) // length))


def count_empty_chunks(metadata: Any, store: Store) -> Any:
    """The same metadata, with sharding codecs that tell `store` of each chunk that they fill in."""

    def missing() -> None:
        store.missing_chunk(f"a chunk in {current_shard.get() or 'a shard'}")

    class InnerPipeline(BatchedCodecPipeline):
        async def decode_batch(
            self, chunk_bytes_and_specs: Iterable[tuple[Buffer | None, ArraySpec]]
        ) -> Iterable[NDBuffer | None]:
            chunks = list(chunk_bytes_and_specs)
            for encoded, _ in chunks:
                if encoded is None:
                    missing()
            return await super().decode_batch(chunks)

    class CountingShards(ShardingCodec):
        @property
        def codec_pipeline(self) -> CodecPipeline:
            return InnerPipeline.from_codecs(self.codecs)

        async def _decode_partial_single(self, byte_getter: Any, selection: Any, shard_spec: ArraySpec) -> Any:
            token = current_shard.set(getattr(byte_getter, "path", current_shard.get()))
            try:
                values = await super()._decode_partial_single(byte_getter, selection, shard_spec)
                if values is None:
                    for _ in range(prod(map(_touched, selection, self.chunk_shape))):
                        missing()
                return values
            finally:
                current_shard.reset(token)

    def counting(codec: Codec) -> Codec:
        if not isinstance(codec, ShardingCodec):
            return codec
        return CountingShards(
            chunk_shape=codec.chunk_shape,
            codecs=map(counting, codec.codecs),
            index_codecs=codec.index_codecs,
            index_location=codec.index_location,
        )

    if metadata.zarr_format == 3:
        metadata = copy(metadata)
        object.__setattr__(metadata, "codecs", tuple(map(counting, metadata.codecs)))
    return metadata
