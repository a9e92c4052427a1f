"""`storeload inspect`, and what is said of a target that cannot be opened."""

import json
import socket
import zlib

import numpy as np
import pytest
import zarr

from tests.support.in_process import storeload
from tests.support.locust import target_flags
from tests.support.sandbox import sandbox
from tests.support.servers import minio

IMAGES = np.arange(30 * 6, dtype=">u2").reshape(30, 2, 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    group = zarr.create_group(folder / "bucket" / "data")
    group.create_array("train/images", data=IMAGES, chunks=(8, 2, 3))
    group.create_array("[red]broken", data=np.arange(5), chunks=(5,))
    (folder / "bucket" / "data" / "[red]broken" / "c" / "0").write_bytes(b"not zstd")
    (folder / "bucket" / "notes").mkdir()
    (folder / "bucket" / "notes" / "todo.txt").write_text("nothing")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with sandbox(folder) as server:
        yield server


def inspect(url, options, *arguments):
    return storeload("inspect", *target_flags(url, options)[1:], *arguments)


def refusal(url, options, *arguments):
    outcome = inspect(url, options, *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    return outcome.err


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_checksums_cover_little_endian_values_and_one_bad_array_spoils_no_other(server, scheme):
    outcome = inspect(*server.locate("bucket/data", scheme), "--json", "--checksums")
    described = json.loads(outcome.out)
    arrays = {array["name"]: array for array in described["arrays"]}
    images = arrays["train/images"]
    assert (outcome.code, described["format"]) == (0, "zarr")
    assert (images["dtype"], images["samples"], images["shape"]) == ("uint16", 30, [2, 3])
    assert images["sample_crc32"] == [zlib.crc32(image.astype("<u2").tobytes()) for image in IMAGES]
    assert images["crc32"] == zlib.crc32(IMAGES.astype("<u2").tobytes())
    assert "error" in arrays["[red]broken"]
    assert "crc32" not in arrays["[red]broken"]


def test_the_table_shows_names_as_they_are(folder):
    shown = storeload("inspect", folder / "bucket" / "data").out
    assert "[red]broken" in shown
    assert "train/images" in shown


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize(
    ("path", "arguments", "said"),
    [
        ("bukcet/data", (), "there is no bucket 'bukcet'"),
        ("bucket/dtaa", (), "no dataset here. Check the URL"),
        ("bucket/notes", (), "no dataset here, only todo.txt"),
        ("bucket/data", ("--arrays", "train/imgaes"), "Did you mean 'train/images'?"),
    ],
)
def test_a_wrong_target_is_named_with_the_cause_and_a_next_step(server, scheme, path, arguments, said):
    text = refusal(*server.locate(path, scheme), *arguments)
    assert f"{scheme}://{path}: " in text
    assert said in text


def test_a_misspelt_protocol_or_storage_option_is_explained(server):
    url, options = server.locate("bucket/data")
    assert "Did you mean 's3'?" in refusal("s33://bucket/data", {})
    assert "spelling of the storage options" in refusal(url, options | {"anonn": True})


@pytest.mark.parametrize("transport", ["standard", "fast"])
def test_an_endpoint_where_nothing_listens_is_refused(server, transport):
    url, options = server.locate("bucket/data")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        options |= {"endpoint_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        assert "cannot connect" in refusal(url, options, "--transport", transport)


def test_a_stalled_store_ends_at_the_time_out(folder):
    with sandbox(folder, {"faults": {"stall": 1}}) as server:
        arguments = ("--arrays", "train/images", "--checksums", "--transport", "fast", "--read-timeout", "3s")
        outcome = inspect(*server.locate("bucket/data"), *arguments)
    assert outcome.code == 2
    assert "timeout" in outcome.err


def test_a_wrong_secret_is_access_denied_and_is_not_shown(tmp_path, folder):
    with minio(tmp_path) as store:
        store.upload(folder / "bucket" / "data", "bucket/data")
        url, options = store.locate("bucket/data")
        for transport in ("standard", "fast"):
            text = refusal(url, options | {"secret": "a-wrong-secret"}, "--transport", transport)
            assert "s3://bucket/data: access denied (403). Check the keys" in text
            assert "a-wrong-secret" not in text
