import io
import struct

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from storeload.errors import Cause, InputError, ReadError
from storeload.formats.arrow.nd4j import decode_nd4j
from tests.formats.arrow.tables import CONTAINERS, ND4J_DTYPES, assert_same_samples, column, described, nd4j_cell, save

PICTURES = np.random.default_rng(0).integers(0, 256, (12, 4, 5), dtype=np.uint8)


def npy_cell(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def png_cell(array):
    Image.fromarray(array).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


ENCODERS = {"npy": npy_cell, "nd4j": nd4j_cell, "image": png_cell, "raw": np.ndarray.tobytes}


def declared(kind):
    return {"x": {"kind": "raw", "dtype": "uint8", "shape": [4, 5]} if kind == "raw" else kind}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", ENCODERS)
async def test_a_binary_column_stays_bytes_until_its_encoding_is_declared(tmp_path, container, kind):
    cells = list(map(ENCODERS[kind], PICTURES))
    path = save(tmp_path / "t", {"x": cells}, container)
    assert await column(path) == cells
    assert_same_samples(await column(path, encodings=declared(kind)), PICTURES)
    info = (await described(path, encodings=declared(kind)))["x"]
    assert (info.dtype, info.sample_bytes) == ("uint8", 20)


@pytest.mark.parametrize("kind", ENCODERS)
async def test_a_cell_of_another_kind_or_none_is_a_failure_that_names_its_row(tmp_path, kind):
    good = list(map(ENCODERS[kind], PICTURES))
    others = [encode(PICTURES[0]) for other, encode in ENCODERS.items() if other != kind]
    for bad in [*others, None, b"", good[0][: len(good[0]) // 2]]:
        path = save(tmp_path / "t", {"x": [*good[:11], bad]})
        assert len(await column(path, indices=range(11), encodings=declared(kind))) == 11
        with pytest.raises(ReadError, match="column 'x', row 11:") as raised:
            await column(path, indices=np.array([11, 2]), encodings=declared(kind))
        assert raised.value.cause == Cause.BAD_CELL


async def test_npy_cells_keep_their_order_and_byte_order(tmp_path):
    written = [np.asfortranarray(PICTURES[0]), PICTURES[1].astype(">f4")]
    path = save(tmp_path / "t", {"x": list(map(npy_cell, written))})
    assert_same_samples(await column(path, encodings={"x": "npy"}), written)


@pytest.mark.parametrize(
    ("cell", "encoding", "said"),
    [
        (npy_cell(np.array([{}])), "npy", "pickled objects"),
        (npy_cell(PICTURES[0]).replace(b"(4, 5), }" + b" " * 12, b"(4, 5000000000000), }"), "npy", "do not fit"),
        (npy_cell(PICTURES[0]) + b"more", "npy", "do not fit"),
        (npy_cell(PICTURES[0]), {"kind": "npy", "shape": [5, 4]}, "holds uint8 of shape (4, 5)"),
        (png_cell(PICTURES[0]), {"kind": "image", "dtype": "float32"}, "holds uint8"),
    ],
    ids=["pickle", "absurd", "too long", "shape", "dtype"],
)
async def test_a_column_in_which_no_cell_tried_matches_is_unreadable(tmp_path, cell, encoding, said):
    path = save(tmp_path / "t", {"x": [cell] * 3})
    assert said in (await described(path, encodings={"x": encoding}))["x"].error


@pytest.mark.parametrize(
    ("encodings", "said"),
    [
        ({"imag": "npy"}, "Did you mean 'image'"),
        ({"label": "npy"}, "int64, not binary"),
        ({"image": "raw"}, "needs a dtype and a shape"),
        ({"image": {"kind": "raw", "dtype": "object", "shape": [1]}}, "Give a number type"),
    ],
)
async def test_an_encoding_that_cannot_apply_is_refused(tmp_path, encodings, said):
    with pytest.raises(InputError, match=said):
        await described(save(tmp_path / "t", {"image": [b"x"], "label": [1]}), encodings=encodings)


async def test_nd4j_cells_are_read_from_a_file_in_the_framing_that_datavec_writes(tmp_path):
    cells = pa.array(map(nd4j_cell, PICTURES))
    path = save(tmp_path / "t", {"x": cells}, use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4)
    assert_same_samples(await column(path, encodings={"x": "nd4j"}), PICTURES)


def test_an_nd4j_cell_is_laid_out_as_in_binaryserde():
    values = np.arange(1000, dtype="<f4")
    cell = struct.pack("<2i10q", 3, 1, 3, 10, 10, 10, 100, 10, 1, 8192, 1, 99) + values.tobytes()
    np.testing.assert_array_equal(decode_nd4j(cell), values.reshape(10, 10, 10), strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ND4J_DTYPES)
def test_nd4j_follows_the_type_and_strides(dtype, order):
    values = (PICTURES % 7).astype(dtype)
    np.testing.assert_array_equal(decode_nd4j(nd4j_cell(values, order)), values, strict=True)


@pytest.mark.parametrize(
    ("position", "code", "number", "said"),
    [
        (0, "i", 3, "does not begin like"),
        (4, "i", 9, "string"),
        (4, "i", 11, "bfloat16"),
        (4, "i", 4, "its flags do not"),
        (16, "q", 2**62, "do not fit"),
        (16, "q", 0, "empty"),
        (32, "q", -5, "impossible"),
        (32, "q", 0, "do not fit"),
        (48, "q", 8192 + 2, "sparse"),
        (64, "q", 97, "impossible"),
    ],
)
def test_an_nd4j_header_that_disagrees_with_itself_is_refused(position, code, number, said):
    cell = bytearray(nd4j_cell(PICTURES[0].astype("f4")))
    struct.pack_into(f"<{code}", cell, position, number)
    with pytest.raises(ValueError, match=said):
        decode_nd4j(bytes(cell))
