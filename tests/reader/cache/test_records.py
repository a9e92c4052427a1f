import numpy as np
import pytest

from storeload.reader.cache.records import to_batch, to_records

VALUES = {
    "images": np.arange(3 * 4 * 5, dtype=np.uint8).reshape(3, 4, 5),
    "scalars": np.array([1.5, np.inf, -0.0]),
    "booleans": np.array([True, False, True]),
    "big-endian": np.arange(6, dtype=">i4").reshape(3, 2),
    "strided": np.arange(24, dtype=np.int16).reshape(4, 6).T[::2],
    "times": np.array(["2021-01-01", "1970-01-02", "2000-02-29"], "datetime64[s]"),
    "structured": np.array([(1, 2.0), (3, 4.0), (5, 6.0)], [("a", "u1"), ("b", "f4")]),
    "no-elements": np.zeros((3, 0, 2), np.float32),
    "fixed-text": np.array(["a", "żółw", ""]),
    "strings": np.array(["a", "żółw", ""], "T"),
    "objects": np.array([[b"a", b""], [b"\0", b"b"], [b"c", b"d"]], object),
    "ragged": [np.ones((2, 3), np.uint8), np.ones((0, 3), np.uint8), np.array(7, np.uint8)],
    "text": ["", "żółw", "\0"],
    "bytes": [b"", b"\x80\x04K\x01.", b"\0"],
}


def described(values):
    if isinstance(values, list):
        return list(map(described, values))
    return (values.dtype, values.shape, values.tolist()) if isinstance(values, np.ndarray) else values


@pytest.mark.parametrize("name", VALUES)
def test_values_come_back_with_their_type_and_shape(name):
    records = list(to_records(VALUES, sorted(VALUES), [5, 6, 7]))
    assert all(type(record) is bytes for record in records)  # pfio fails an assertion on an N-d array.
    assert described(to_batch(records, sorted(VALUES))[name]) == described(VALUES[name])


def test_samples_kept_from_batches_of_different_shapes_make_a_ragged_batch():
    wide, narrow = np.ones((1, 3), np.uint8), np.zeros((1, 2), np.uint8)
    records = [*to_records({"a": wide}, ["a"], [0]), *to_records({"a": narrow}, ["a"], [1])]
    assert described(to_batch(records, ["a"])["a"]) == described([wide[0], narrow[0]])
