import numpy as np
import pytest
import tensorstore
import zarr

from storeload.errors import InputError
from storeload.formats.dataset import ArrayInfo
from storeload.formats.writer import Layout, make_writer

VALUES = np.random.default_rng(0).integers(-99, 99, (53, 4, 3), dtype=np.int16)


def described(name, values):
    return ArrayInfo(name, values.dtype.name, len(values), values.shape[1:], values[0].nbytes)


def writer(path, arrays, **layout):
    return make_writer("zarr", str(path), {}, arrays, Layout(**layout))


@pytest.mark.parametrize(
    ("layout", "objects"),
    [
        ({}, 1),
        ({"chunk_samples": 5, "codec": "none"}, 11),
        ({"chunk_samples": 5, "codec": "gzip"}, 11),
        ({"chunk_samples": 10**9, "codec": "blosc"}, 1),
        ({"chunk_samples": 5, "shard_samples": 20}, 3),
        ({"shard_samples": 7}, 8),
    ],
    ids=str,
)
def test_tensorstore_reads_what_was_appended_in_uneven_parts(tmp_path, layout, objects):
    writing = writer(tmp_path, [described("group/values", VALUES)], **layout)
    for part in np.split(VALUES, [1, 1, 30]):
        writing.append({"group/values": part})
    writing.finish()
    array = tensorstore.open({"driver": "zarr3", "kvstore": f"file://{tmp_path}/group/values/"}).result()
    np.testing.assert_array_equal(array.read().result(), VALUES, strict=True)
    assert len(list(tmp_path.glob("group/values/c/*/0/0"))) == objects


@pytest.mark.filterwarnings("ignore:Numcodecs codecs")
def test_text_bytes_and_zeros_are_stored_in_a_consolidated_group(tmp_path):
    batch = {"text": ["é", "", "c"], "blob": [b"\x00a\x00", b"", b"c"], "zeros": np.zeros(600)}
    arrays = [
        ArrayInfo("text", "text", 3, None, 2),
        ArrayInfo("blob", "bytes", 3, (), 3),
        described("zeros", batch["zeros"]),
    ]
    writing = writer(tmp_path, arrays, chunk_samples=2, codec="lz4")
    writing.append(batch)
    writing.finish()
    group = zarr.open_consolidated(tmp_path, mode="r")
    assert {name: list(group[name][:]) for name in group} == {name: list(values) for name, values in batch.items()}
    assert group["zeros"].nchunks_initialized == 300


def test_an_array_without_a_name_is_the_root(tmp_path):
    writing = writer(tmp_path, [described("", VALUES)])
    writing.append({"": VALUES})
    writing.finish()
    np.testing.assert_array_equal(zarr.open_array(tmp_path, mode="r")[:], VALUES)


def test_no_metadata_is_written_until_every_sample_is(tmp_path):
    writing = writer(tmp_path / "out", [described("a/b", VALUES), described("c", VALUES)])
    assert list(tmp_path.iterdir()) == []
    writing.append({"a/b": VALUES, "c": VALUES[:50]})
    with pytest.raises(ValueError, match="'c' was given fewer samples"):
        writing.finish()
    assert (tmp_path / "out/a/b/c/0/0/0").exists()
    assert list(tmp_path.rglob("zarr.json")) == []


@pytest.mark.parametrize(
    ("arrays", "layout", "message"),
    [
        ([ArrayInfo("a", "uint8", 3, None, 9)], {}, "'a' is ragged"),
        ([ArrayInfo("a", "[('x', '<i4')]", 3, (), 4)], {}, "cannot be written as Zarr"),
        ([described("a", VALUES)], {"codec": "jpeg"}, "no codec 'jpeg'"),
        ([described("a", VALUES)], {"chunk_samples": 4, "shard_samples": 10}, "whole number of chunks"),
        ([ArrayInfo("a", "uint8", 9999, (2**20,), 2**20)], {"chunk_samples": 2000}, "over 1 GiB"),
        ([described("../a", VALUES)], {}, "cannot name"),
        ([described("a", VALUES), described("a/b", VALUES)], {}, "also hold 'a/b'"),
    ],
)
def test_what_zarr_cannot_hold_is_refused_up_front(tmp_path, arrays, layout, message):
    with pytest.raises(InputError, match=message):
        writer(tmp_path, arrays, **layout)
