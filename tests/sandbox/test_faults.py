import http.client
from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError

from storeload.sandbox.faults import Fault, FaultDraw
from storeload.scenario.sandbox import Faults
from tests.support.sandbox import sandbox

SMALL, LARGE = (np.random.default_rng(0).bytes(size) for size in (1000, 900_000))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    bucket = tmp_path_factory.mktemp("served") / "bucket"
    bucket.mkdir()
    for name, data in {"small": SMALL, "large": LARGE, "zarr.json": b"{}"}.items():
        (bucket / name).write_bytes(data)
    return bucket.parent


def ask(server, path, method="GET", timeout=30):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=timeout)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


@pytest.mark.parametrize(
    ("fault", "on_s3", "word", "on_gcs"),
    [("throttle", 503, b"SlowDown", 429), ("deny", 403, b"AccessDenied", 403), ("absent", 404, b"NoSuchKey", 404)],
)
def test_a_refusal_hits_data_and_spares_metadata_heads_and_listings(folder, fault, on_s3, word, on_gcs):
    with sandbox(folder, {"faults": {fault: 1}}) as server:
        status, body = ask(server, "/bucket/small")
        assert (status, word in body) == (on_s3, True)
        assert ask(server, "/download/storage/v1/b/bucket/o/small?alt=media")[0] == on_gcs
        assert ask(server, "/bucket/small", "HEAD")[0] == 200
        for spared in ("/bucket/zarr.json", "/bucket?list-type=2", "/storage/v1/b/bucket/o/small"):
            assert ask(server, spared)[0] == 200
        assert [entry["fault"] for entry in server.log()] == [fault] * 2 + [None] * 4


def test_a_reset_is_a_tcp_reset_and_is_logged(folder, capfd):
    with sandbox(folder, {"faults": {"reset": 1}}) as server:
        with pytest.raises(ConnectionResetError) as raised:
            ask(server, "/bucket/small")
        assert not isinstance(raised.value, http.client.RemoteDisconnected)
        assert [(entry["status"], entry["bytes"]) for entry in server.log()] == [(None, 0)]
        assert ask(server, "/bucket/zarr.json") == (200, b"{}")
    assert capfd.readouterr().err == ""


def test_a_short_body_ends_halfway(folder):
    with sandbox(folder, {"faults": {"short_body": 1}}) as server:
        for name, data in (("small", SMALL), ("large", LARGE)):
            with pytest.raises(http.client.IncompleteRead) as raised:
                ask(server, f"/bucket/{name}")
            assert raised.value.partial == data[: len(data) // 2]
            assert server.log()[-1]["bytes"] == len(data) // 2


def test_a_stalled_request_is_logged_and_holds_up_no_other(folder):
    with sandbox(folder, {"faults": {"stall": 1}}) as server:
        with pytest.raises(TimeoutError):
            ask(server, "/bucket/small", timeout=0.5)
        assert ask(server, "/bucket/zarr.json") == (200, b"{}")
        assert [(entry["fault"], entry["status"]) for entry in server.log()] == [("stall", None), (None, 200)]


def test_a_flip_changes_exactly_one_byte(folder):
    with sandbox(folder, {"faults": {"flip": 1}}) as server:
        for name, data in [("small", SMALL), ("large", LARGE)] * 4:
            _, body = ask(server, f"/bucket/{name}")
            assert np.count_nonzero(np.frombuffer(body, np.uint8) != np.frombuffer(data, np.uint8)) == 1


def draws(**faults):
    draw = FaultDraw(Faults(**faults))
    return [draw.fault("images/c/0", 0) for _ in range(10_000)]


def test_faults_come_in_their_shares_and_in_an_order_that_the_seed_decides():
    shares = {"throttle": 0.3, "flip": 0.1}
    assert Counter(draws(**shares)) == pytest.approx({Fault.THROTTLE: 3000, Fault.FLIP: 1000, None: 6000}, rel=0.1)
    assert draws(**shares, seed=1) == draws(**shares, seed=1) != draws(**shares, seed=2)


def test_faults_wait_for_their_start():
    draw = FaultDraw(Faults(deny=1, after=2))
    assert (draw.fault("data", 1.9), draw.fault("data", 2.1)) == (None, Fault.DENY)


@pytest.mark.parametrize(
    ("key", "spared"),
    [
        ("d/images/.zarray", True),
        ("d/version.pkl", True),
        ("d/images/chunks_index/unsharded", True),
        ("d/versions/1f/images/chunk_set", True),
        ("d/image/--dynamic--/0.0", True),
        ("d/__schema/__1_1_ab", True),
        ("d/__fragments/__1_1_ab/__fragment_metadata.tdb", True),
        ("d/__fragments/__1_1_ab/a0.tdb", False),
        ("d.zarr/0.0", False),
        ("d/images/chunks/1f", False),
        ("table.parquet", False),
    ],
)
def test_metadata_files_are_spared(key, spared):
    assert (FaultDraw(Faults(deny=1)).fault(key, 0) is None) == spared


def test_shares_of_more_than_every_request_are_refused():
    with pytest.raises(ValidationError, match="more than 1"):
        Faults(deny=0.6, stall=0.6)
