import http.client
import os

import fsspec
import numpy as np
import pytest

from tests.support.sandbox import sandbox

DATA = np.random.default_rng(0).bytes(700_000)
KEYS = ["a-b", "a/1", "a/b/2", "a/b/3", "a/c/4", "a0", "data", "empty", "odd/sp ace+%41&<é>:x"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("top")
    (top / "outside").write_text("private")
    bucket = top / "served" / "bucket"
    for key in KEYS:
        (bucket / key).parent.mkdir(parents=True, exist_ok=True)
        (bucket / key).write_bytes({"data": DATA, "empty": b""}.get(key, key.encode()))
    (bucket / "hollow").mkdir()
    (bucket / "link").symlink_to(top / "outside")
    (bucket / "linked").symlink_to(top)
    os.mkfifo(bucket / "pipe")
    (bucket.parent / "many").mkdir()
    for number in range(1203):
        (bucket.parent / "many" / str(number)).touch()
    return bucket.parent


@pytest.fixture(scope="module")
def server(folder):
    with sandbox(folder) as server:
        yield server


@pytest.fixture(params=["s3", "gs"])
def fs(request, server):
    url, options = server.locate("bucket", request.param)
    return fsspec.url_to_fs(url, skip_instance_cache=True, **options)[0]


def ask(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response, body


def test_real_clients_read_objects_and_ranges(fs):
    assert fs.cat_file("bucket/data") == DATA
    assert fs.cat_file("bucket/data", start=5, end=300_000) == DATA[5:300_000]
    assert fs.cat_file("bucket/data", start=-16) == DATA[-16:]
    assert fs.cat_file("bucket/empty") == b""
    assert fs.cat_file(f"bucket/{KEYS[-1]}") == KEYS[-1].encode()
    with fs.open("bucket/data", cache_type="none") as file:
        file.seek(1000)
        assert (file.size, file.read(10)) == (len(DATA), DATA[1000:1010])


def test_real_clients_list_files_and_only_folders_that_hold_some(fs):
    top = {item["name"].removeprefix("bucket/"): item["type"] for item in fs.ls("bucket", detail=True)}
    assert top == {"a": "directory", "odd": "directory"} | dict.fromkeys(["a-b", "a0", "data", "empty"], "file")
    assert fs.find("bucket") == [f"bucket/{key}" for key in KEYS]
    assert fs.isdir("bucket/a/b")


def test_a_long_listing_comes_in_pages(fs, server):
    before = len(server.log())
    assert sorted(fs.ls("many")) == sorted(f"many/{number}" for number in range(1203))
    assert len(server.log()) - before == 2


@pytest.mark.parametrize("path", ["bucket/nothing", "nowhere/data", "bucket/data/more", "bucket/a"])
def test_what_is_absent_is_not_found(fs, path):
    with pytest.raises(FileNotFoundError):
        fs.cat_file(path)


@pytest.mark.parametrize("size", [1, 2, 1000])
@pytest.mark.parametrize(
    ("prefix", "delimiter", "expected"),
    [
        ("", "", KEYS),
        ("a", "/", ["a-b", "a/", "a0"]),
        ("a/", "/", ["a/1", "a/b/", "a/c/"]),
        ("a/b/3", "/", ["a/b/3"]),
        ("a", "b", ["a-b", "a/1", "a/b", "a/c/4", "a0"]),
        ("../", "/", []),
        ("linked/", "", []),
    ],
)
def test_pages_of_any_size_give_each_key_or_prefix_once_in_order(server, prefix, delimiter, expected, size):
    s3 = fsspec.filesystem("s3", **server.locate("bucket")[1])
    listed, resume = [], {}
    while True:
        page = s3.call_s3(
            "list_objects_v2", Bucket="bucket", Prefix=prefix, Delimiter=delimiter, MaxKeys=size, **resume
        )
        names = [item["Key"] for item in page.get("Contents", [])]
        names += [item["Prefix"] for item in page.get("CommonPrefixes", [])]
        assert len(names) <= size
        listed += sorted(names)
        if not page["IsTruncated"]:
            break
        resume = {"ContinuationToken": page["NextContinuationToken"]}
    assert listed == expected


@pytest.mark.parametrize(
    ("header", "status", "part", "content_range"),
    [
        ("bytes=0-0", 206, slice(1), "bytes 0-0/700000"),
        ("bytes=699990-", 206, slice(-10, None), "bytes 699990-699999/700000"),
        ("bytes=-10", 206, slice(-10, None), "bytes 699990-699999/700000"),
        ("bytes=-9000000", 206, slice(None), "bytes 0-699999/700000"),
        ("bytes=10-9000000", 206, slice(10, None), "bytes 10-699999/700000"),
        ("bytes=700000-", 416, None, "bytes */700000"),
        ("bytes=-0", 416, None, "bytes */700000"),
        ("bytes=9-3", 200, slice(None), None),
        ("bytes=0-1,5-6", 200, slice(None), None),
    ],
)
def test_each_form_of_range_is_answered_and_logged(server, header, status, part, content_range):
    response, body = ask(server, "/bucket/data", Range=header)
    assert (response.status, response.getheader("Content-Range")) == (status, content_range)
    assert body == DATA[part] if part else b"InvalidRange" in body
    expected = {"method": "GET", "path": "/bucket/data", "range": header, "status": status, "bytes": len(body)}
    assert server.log()[-1].items() >= expected.items()


def test_head_gives_the_size_and_the_etag_that_if_match_needs(server):
    head, _ = ask(server, "/bucket/data", "HEAD")
    assert (head.getheader("Content-Length"), server.log()[-1]["bytes"]) == (str(len(DATA)), 0)
    assert ask(server, "/bucket/data", If_Match=head.getheader("ETag"))[0].status == 200
    assert ask(server, "/bucket/data", If_Match='"another"')[0].status == 412


@pytest.mark.parametrize(
    ("path", "status", "word"),
    [
        ("/bucket/nothing", 404, b"NoSuchKey"),
        ("/nowhere/key", 404, b"NoSuchBucket"),
        ("/bucket?location", 200, b"LocationConstraint"),
        ("/bucket?list-type=2&max-keys=many", 400, b"InvalidArgument"),
        ("/", 200, b"<Name>many</Name>"),
        ("/storage/v1/b/bucket", 200, b"storage#bucket"),
        ("/storage/v1/b/nowhere", 404, b"notFound"),
    ],
)
def test_answers_in_each_services_words(server, path, status, word):
    response, body = ask(server, path)
    assert (response.status, word in body) == (status, True)


@pytest.mark.parametrize("method", ["PUT", "POST", "DELETE"])
@pytest.mark.parametrize("path", ["/bucket/data", "/storage/v1/b/bucket/o/data"])
def test_writes_are_refused(server, folder, method, path):
    assert ask(server, path, method)[0].status == 405
    assert (folder / "bucket" / "data").read_bytes() == DATA


@pytest.mark.parametrize(
    "path",
    [
        "/../outside",
        "/bucket/../../outside",
        "/bucket/..%2F..%2Foutside",
        "/bucket/link",
        "/bucket/linked/outside",
        "/bucket/pipe",
        "/bucket/a%00",
        "/bucket/%ff",
        "/download/storage/v1/b/bucket/o/..%2F..%2Foutside?alt=media",
    ],
)
def test_only_regular_files_inside_the_folder_are_served(server, path):
    assert ask(server, path)[0].status == 404


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_tiledbs_own_clients_read_through_it(server, folder, scheme):
    tiledb = pytest.importorskip("tiledb")
    values = np.arange(600).reshape(100, 6)
    (folder / scheme).mkdir()
    tiledb.from_numpy(str(folder / scheme / "array"), values).close()
    settings = {
        "vfs.s3.endpoint_override": f"127.0.0.1:{server.port}",
        "vfs.s3.scheme": "http",
        "vfs.s3.use_virtual_addressing": "false",
        "vfs.s3.no_sign_request": "true",
        "vfs.s3.region": "us-east-1",
        "vfs.gcs.endpoint": server.endpoint,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLOUD_STORAGE_EMULATOR_ENDPOINT", server.endpoint)  # With it, the client seeks no credentials.
        with tiledb.open(f"{scheme}://{scheme}/array", ctx=tiledb.Ctx(settings)) as array:
            np.testing.assert_array_equal(array[:], values)
