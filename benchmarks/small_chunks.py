"""A dataset with one small chunk to a batch, for benchmarks of everything but the decoding."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import zarr

CHUNK, SAMPLE_BYTES, CHUNKS = 10, 400, 500
PATH = "bucket/data.zarr"
FAST = ("--client", "direct", "--transport", "fast", "--batch-size", CHUNK)


@contextmanager
def small_chunks() -> Iterator[Path]:
    """A scratch folder that holds it at `PATH`."""
    values = np.random.default_rng(0).integers(1, 256, (CHUNK * CHUNKS, SAMPLE_BYTES), dtype=np.uint8)
    with TemporaryDirectory() as scratch:
        zarr.create_array(Path(scratch, PATH), data=values, chunks=(CHUNK, SAMPLE_BYTES), compressors=None)
        yield Path(scratch)
