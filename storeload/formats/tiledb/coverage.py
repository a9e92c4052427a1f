"""Which samples hold cells that were never written, and so read as fill values."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.int64]
"""[box, axis] gives a start and an exclusive end."""


def _uncovered(boxes: Boxes, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    starts, ends = boxes[:, 0, 0], boxes[:, 0, 1]
    edges = np.unique(np.clip([0, shape[0], *starts, *ends], 0, shape[0])).tolist()
    gaps = []
    for start, end in pairwise(edges):
        across = boxes[(starts <= start) & (ends >= end), 1:]
        if not len(across) or (shape[1:] and _uncovered(across, shape[1:])):
            gaps.append((start, end))
    return gaps


class Coverage:
    def __init__(self, written: Boxes, shape: tuple[int, ...]) -> None:
        self._edges = np.array(_uncovered(written, shape), np.int64).reshape(-1)

    def unwritten(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those of the rows that lack any cell."""
        return rows[np.flatnonzero(np.searchsorted(self._edges, rows, "right") % 2)]
