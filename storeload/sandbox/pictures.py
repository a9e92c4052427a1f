"""Synthetic pictures that compress about as real ones do, so that chunks have realistic sizes."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_SIDE = 28
_SUBPIXELS = 16
# One pen stroke for each digit. A point is its column and its row, on a grid of 10 x 10.
_STROKES = (
    "50 22 16 39 68 84 71 50",
    "41 50 53 56 59",
    "22 40 71 74 18 29 89",
    "21 60 72 44 76 68 29",
    "30 15 85 65 60 69",
    "80 30 24 64 77 59 18",
    "60 33 27 49 77 65 27",
    "11 80 64 49",
    "71 40 22 77 49 27 71",
    "72 50 22 34 72 66 59",
)
_CORNERS, _DABS_A_LINE = 9, 4


def _outline(stroke: str) -> NDArray[np.int64]:
    points = np.array([[int(point[1]), int(point[0])] for point in stroke.split()])
    along = np.linspace(0, len(points) - 1, _CORNERS)
    axes = [np.interp(along, np.arange(len(points)), axis) for axis in points.T]
    return ((np.stack(axes, axis=-1) * [2.0, 1.75] + [4.5, 5.5]) * _SUBPIXELS).astype(np.int64)


_OUTLINES = np.stack([_outline(stroke) for stroke in _STROKES])
_OFFSETS = np.abs(np.arange(_SIDE * _SUBPIXELS)[:, None] - np.arange(_SIDE) * _SUBPIXELS)
# The ink that a dab leaves along one axis. Whole numbers sum exactly, so every machine draws the same digits.
_PEN = np.maximum(0, 28 - _OFFSETS).astype(np.float32)


def digits(random: np.random.Generator, classes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """28 x 28 digits, each in a slightly different hand."""
    count = len(classes)
    corners = _OUTLINES[classes] + random.integers(-12, 13, (count, _CORNERS, 2))
    corners += random.integers(-20, 21, (count, 1, 2))
    steps = np.arange(_DABS_A_LINE)[:, None]
    dabs = corners[:, :-1, None] + np.diff(corners, axis=1)[:, :, None] * steps // _DABS_A_LINE
    rows, columns = _PEN[dabs[..., 0].reshape(count, -1)], _PEN[dabs[..., 1].reshape(count, -1)]
    ink = (rows.transpose(0, 2, 1) @ columns).astype(np.int32)
    return np.asarray(np.clip((ink - 100) // 5, 0, 254), np.uint8)


def photographs(random: np.random.Generator, count: int, size: tuple[int, int]) -> NDArray[np.uint8]:
    """Patches of colour under finer and fainter patches of light, as in a natural scene."""
    height, width = size

    def layer(cell: int, *channels: int) -> NDArray[np.int16]:
        coarse = random.integers(0, 256, (height // cell + 2, width // cell + 2, *channels), dtype=np.uint8)
        return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR), np.int16)

    pictures = np.empty((count, height, width, 3), np.uint8)
    for picture in pictures:
        light = layer(16) // 2 + layer(5) // 4 + layer(2) // 8 - 112
        picture[...] = np.clip(layer(64, 3) + light[..., None], 0, 255)
    return pictures
