"""Small datasets whose requests can be worked out by hand, in a folder that serves as a bucket."""

import numpy as np
import pytest
import zarr

from storeload.formats.dataset import ArrayInfo
from storeload.formats.writer import Layout, make_writer
from tests.support.sandbox import sandbox
from tests.swarm.datasets import CHUNK, IMAGES, SAMPLES


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    bucket = folder / "bucket"
    zarr.create_array(bucket / "data.zarr", data=IMAGES, chunks=(CHUNK, 4, 4), compressors=None)
    zarr.create_array(bucket / "packed.zarr", data=IMAGES, chunks=(CHUNK, 4, 4))
    holes = zarr.create_array(bucket / "holes.zarr", shape=IMAGES.shape, dtype=np.uint8, chunks=(CHUNK, 4, 4))
    holes[: SAMPLES - 3 * CHUNK] = IMAGES[: SAMPLES - 3 * CHUNK]
    arrays = [ArrayInfo("images", "uint8", SAMPLES, (4, 4), 16)]
    writer = make_writer("hub", str(bucket / "hub"), {}, arrays, Layout(chunk_samples=100))
    writer.append({"images": IMAGES})
    writer.finish()
    return folder


@pytest.fixture
def server(served):
    with sandbox(served) as server:
        yield server
