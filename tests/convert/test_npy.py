from pathlib import Path

import numpy as np
import pytest
import zarr

from storeload.convert import npy, source
from tests.support.sandbox import sandbox

VALUES = np.arange(50 * 12, dtype=np.int32).reshape(50, 3, 4)


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    monkeypatch.setattr(source, "_ROUND_BYTES", 500)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        VALUES,
        VALUES.astype(">f8"),
        np.asfortranarray(VALUES),
        VALUES[:, 0, 0] % 8 == 0,
        VALUES.astype("datetime64[s]"),
        np.array(["cat", "é", ""]),
    ],
    ids=["plain", "big-endian", "fortran", "bool", "dates", "text"],
)
def test_an_array_is_copied_however_numpy_saved_it(convert, monkeypatch, values, streamed):
    if streamed:
        monkeypatch.setattr(npy, "_FORTRAN_WHOLE_BYTES", 0)
    np.save("my values.npy", values)
    convert("my values.npy", "out", "zarr")
    assert zarr.open_array("out/my values", mode="r")[:].tolist() == values.tolist()


def test_a_remote_file_is_read_in_ranges(convert, tmp_path):
    (tmp_path / "bucket").mkdir()
    np.save("bucket/values.npy", VALUES)
    with sandbox(tmp_path) as server:
        convert(server.locate("bucket/values.npy", "http")[0], "out", "zarr")
        assert [entry["bytes"] for entry in server.log()[-5:]] == [480] * 5
    np.testing.assert_array_equal(zarr.open_array("out/values", mode="r")[:], VALUES, strict=True)


@pytest.mark.parametrize(
    ("values", "keep", "message"),
    [
        (np.array([{}, []], dtype=object), None, "pickled Python objects"),
        (np.array(3), None, "no axis of samples"),
        (VALUES[:0], None, "no samples"),
        (VALUES, -1, "cut short"),
        (VALUES, 40, "not a .npy file"),
        (VALUES, 0, "not a .npy file"),
    ],
)
def test_a_file_that_cannot_be_streamed_is_refused(convert, values, keep, message):
    np.save("values.npy", values)
    Path("values.npy").write_bytes(Path("values.npy").read_bytes()[:keep])
    assert message in convert("values.npy", "out", "zarr", exits=2)
    assert not Path("out").exists()


def test_an_unreadable_file_in_a_folder_is_left_out_only_when_asked(convert, saved):
    np.save("npy/objects.npy", np.array([{}]))
    assert "leave it out with --arrays" in convert("npy", "out", "zarr", exits=2)
    convert("npy", "out", "zarr", "--arrays", "images")
    assert list(zarr.open_group("out", mode="r")) == ["images"]
