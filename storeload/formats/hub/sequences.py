"""A sequence tensor stores a flat list of items; a sample is a run of them."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from storeload.formats.dataset import Sample, Values
from storeload.formats.hub.catalogue import Tensor
from storeload.formats.hub.indexes import Integers


def items_of(starts: Integers, lengths: Integers) -> Integers:
    shifts: Integers = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return shifts + np.arange(len(shifts))


def join_items(tensor: Tensor, items: Values) -> NDArray[Any]:
    meta = tensor.meta
    if isinstance(items, np.ndarray):
        return items
    if not meta.text and len({np.shape(item) for item in items}) <= 1:
        return np.stack(items) if items else np.empty((0,) * (1 + len(meta.max_shape)), meta.numbers)
    return np.fromiter(items, object, len(items))


def into_sequences(tensor: Tensor, items: Values, lengths: Integers) -> Values:
    """Items of one shape are stacked; text, and items that differ, make an array of objects."""
    if isinstance(items, np.ndarray) and tensor.info.shape is not None:
        return items.reshape(len(lengths), *tensor.info.shape)
    samples: list[Sample] = [join_items(tensor, items[start:end]) for start, end in pairwise([0, *lengths.cumsum()])]
    return samples
