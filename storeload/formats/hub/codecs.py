"""Decodes Hub's compressions and text. Sizes are checked before memory is spent; bad data is a `ValueError`."""

import io
import json
from collections.abc import Callable
from typing import Any

import lz4.block
import lz4.frame
import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from storeload.formats.hub.damage import require

Buffer = bytes | memoryview
IMAGE_CODECS = {
    *("bmp", "dib", "gif", "ico", "im", "jpeg", "jpeg2000", "mpo", "msp"),
    *("pcx", "png", "ppm", "sgi", "tga", "tiff", "webp", "xbm"),
}
"""Those that Pillow decodes by itself. For EPS it would run Ghostscript."""
_LZ4_FRAME = b'\x04"M\x18'
_LZ4_BEST_RATIO = 255


def claimed_lz4_size(data: Buffer) -> int | None:
    """None for a frame, as very old releases wrote, which need not say."""
    return None if data[:4] == _LZ4_FRAME else int.from_bytes(data[:4], "little")


def unlz4(data: Buffer, most: int) -> bytes:
    if len(data) == 0 or data == bytes(5):
        return b""
    most = min(most, _LZ4_BEST_RATIO * len(data))
    try:
        if (claimed := claimed_lz4_size(data)) is None:
            frame = lz4.frame.LZ4FrameDecompressor()
            decoded: bytes = frame.decompress(data, max_length=most + 1)
            require(frame.eof and len(decoded) <= most, f"the LZ4 frame does not end within {most:,} bytes")
        else:
            require(claimed <= most, f"the LZ4 block claims {claimed:,} bytes, where at most {most:,} belong")
            decoded = lz4.block.decompress(data)
    except (RuntimeError, lz4.block.LZ4BlockError) as error:
        raise ValueError(f"not LZ4 data ({error})") from None
    return decoded


def decode_image(data: Buffer, codec: str, most_values: int) -> NDArray[Any]:
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG" if codec == "mpo" else codec.upper()])
        require(image.width * image.height <= most_values, f"it is {image.width} x {image.height}, which is too large")
        return np.asarray(image)
    except UnidentifiedImageError:
        raise ValueError(f"not a {codec} image") from None
    except Exception as error:  # Pillow's plugins share no exception class.
        raise ValueError(f"a damaged {codec} image ({error})") from None


def canonical_json(value: Any, default: Callable[[Any], Any] | None = None) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=default)


def decode_text(data: Buffer, dtype: str) -> str:
    text = str(data, "utf-8")
    try:
        return text if dtype == "text" else canonical_json(json.loads(text))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
