"""Writes a sample dataset, a block at a time."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from storeload.errors import InputError
from storeload.formats.dataset import ArrayInfo
from storeload.formats.writer import Layout, make_writer
from storeload.sandbox.pictures import digits, photographs
from storeload.sandbox.samples import Recipe

_BLOCK_PIXELS = 2**19
_BLOCK_SAMPLES = 256
_PLACES = 365


def _block(recipe: Recipe, number: int, count: int) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(number)
    if recipe.name == "places365":
        labels = random.integers(0, _PLACES, count, dtype=np.uint32)
        return {"images": photographs(random, count, recipe.size), "labels": labels}
    if recipe.name == "frames":
        frames = photographs(random, count, recipe.size)
        return {"images": frames, "masks": frames[..., 0] // 32}
    classes = random.integers(0, 10, count, dtype=np.uint8)
    images = digits(random, classes)
    if recipe.name == "mnist-matrix":
        return {"matrix": np.column_stack([images.reshape(count, -1), classes])}
    return {"images": images, "labels": classes}


def blocks(recipe: Recipe) -> Iterator[dict[str, NDArray[Any]]]:
    """Sample i has the same values in every format and layout, and however many samples follow it."""
    count = max(1, min(_BLOCK_SAMPLES, _BLOCK_PIXELS // (recipe.size[0] * recipe.size[1])))
    for number, start in enumerate(range(0, recipe.samples, count)):
        yield {name: values[: recipe.samples - start] for name, values in _block(recipe, number, count).items()}


def generate(recipe: Recipe, path: Path) -> None:
    arrays = [
        ArrayInfo(name, values.dtype.name, recipe.samples, values.shape[1:], values.nbytes)
        for name, values in _block(recipe, 0, 1).items()
    ]
    needed, free = recipe.samples * sum(info.sample_bytes for info in arrays), shutil.disk_usage(path.parent).free
    if needed > free:
        raise InputError(
            f"the sample is {needed / 1e9:,.1f} GB before compression, and the disk has {free / 1e9:,.1f} GB free. "
            "Ask for fewer samples, or set STORELOAD_CACHE_DIR to a larger disk"
        )
    writer = make_writer(recipe.stored_as, str(path), {}, arrays, Layout(recipe.chunk_samples, recipe.codec))
    for block in blocks(recipe):
        writer.append(dict(block))
    writer.finish()
