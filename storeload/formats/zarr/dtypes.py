"""Data types and fill values, from Zarr's spelling to NumPy's."""

from base64 import b64decode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from storeload.errors import InputError
from storeload.formats.zarr.layout import named

_NUMBERS = {"bool", "float16", "float32", "float64", "complex64", "complex128"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_TEXT = np.dtypes.StringDType()


def lacks(what: str) -> InputError:
    return InputError(f"the direct client does not read {what}. Try --client library")


def data_type(document: dict[str, Any]) -> np.dtype[Any]:
    """In v2 with its stored byte order; v3 leaves that to a codec."""
    if document["zarr_format"] == 3:
        return _v3_type(*named(document["data_type"]))
    if not isinstance(document["dtype"], str):
        raise lacks("structured data types")
    dtype: np.dtype[Any] = np.dtype(document["dtype"])
    codecs = [codec["id"] for codec in [*(document.get("filters") or []), document.get("compressor")] if codec]
    if dtype.hasobject and codecs[:1] not in (["vlen-utf8"], ["vlen-bytes"]):
        raise lacks(f"objects encoded with {codecs}")
    return _TEXT if codecs[:1] == ["vlen-utf8"] else dtype


def _v3_type(name: str, configuration: dict[str, Any]) -> np.dtype[Any]:
    match name:
        case "string":
            return _TEXT
        case "bytes" | "variable_length_bytes":
            return np.dtype(object)
        case "fixed_length_utf32":
            return np.dtype(f"U{configuration['length_bytes'] // 4}")
        case "null_terminated_bytes":
            return np.dtype(f"S{configuration['length_bytes']}")
        case "numpy.datetime64" | "numpy.timedelta64":
            return np.dtype(f"{name.removeprefix('numpy.')}[{configuration['scale_factor']}{configuration['unit']}]")
    if name not in _NUMBERS:
        raise lacks(f"the data type {name!r}")
    return np.dtype(name)


def _real(written: Any, size: int) -> Any:
    if isinstance(written, str) and written.startswith("0x"):
        return np.frombuffer(bytes.fromhex(written[2:]), f">f{size}")[0]
    return float(written)


def fill_value(written: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array without axes."""
    if written is None:
        blank = {"O": b"", "M": "NaT", "m": "NaT"}.get(dtype.kind)
        return np.zeros((), dtype) if blank is None else np.array(blank, dtype)
    match dtype.kind:
        case "f":
            written = _real(written, dtype.itemsize)
        case "c":
            parts = [_real(part, dtype.itemsize // 2) for part in written]
            return np.array(parts, f"f{dtype.itemsize // 2}").view(dtype).reshape(())
        case "S" | "V" | "O":
            written = b64decode(written or "")
        case "T" | "U":
            written = str(written)
    return np.array(written, dtype).reshape(())
