import asyncio
import random

import pytest

from storeload.errors import InputError, ReadError
from storeload.storage.meter import metering
from storeload.storage.store import Read
from tests.support.sandbox import sandbox

DATA = random.Random(0).randbytes(300_000)
SCHEMES = ["s3", "gs", "http"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "bucket" / "my data").mkdir(parents=True)
    for name in ["object", *map(str, range(100))]:
        (folder / "bucket" / "my data" / name).write_bytes(DATA if name == "object" else name.encode())
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with sandbox(folder) as server:
        yield server


@pytest.mark.parametrize("scheme", SCHEMES)
async def test_blocking_calls_from_a_thread_are_counted_as_the_server_logs_them(server, fast, scheme):
    store = await fast(*server.locate("bucket/my data", scheme))
    fs, path = store.fs, store.path("object")

    def use():
        assert fs.cat_file(path) == fs.cat(path) == DATA
        for start, end in [(5, None), (None, 9), (-7, None), (4, 4), (299_990, 400_000)]:
            assert fs.cat_file(path, start, end) == DATA[start:end]
        assert fs.cat_ranges([path, path], [0, 10], [3, 20]) == [DATA[:3], DATA[10:20]]
        with fs.open(path, cache_type="none", size=len(DATA)) as file:
            file.seek(-100, 2)
            assert file.read(60) == DATA[-100:-40]
        with pytest.raises(FileNotFoundError):
            fs.cat_file(store.path("absent"))
        with pytest.raises(PermissionError):
            fs.open(path, "wb")

    before = len(server.log())
    with metering() as meter:
        await asyncio.to_thread(use)
    logged = server.log()[before:]
    assert (meter.requests, meter.wire_bytes) == (len(logged), sum(entry["bytes"] for entry in logged))
    assert meter.statuses == {404: 1}


@pytest.mark.parametrize("scheme", SCHEMES)
async def test_sizes_come_from_the_standard_filesystem(server, fast, scheme):
    store = await fast(*server.locate("bucket/my data", scheme))
    with metering() as meter:
        assert await store.fs._cat_file(store.path("object"), -7, -2) == DATA[-7:-2]
        assert (await asyncio.to_thread(store.fs.open, store.path("object"))).size == len(DATA)
    assert meter.heads > 0


@pytest.mark.parametrize("scheme", SCHEMES)
async def test_a_fetch_on_open_connections_makes_no_task(server, fast, scheme):
    store = await fast(*server.locate("bucket/my data", scheme))
    reads = [*(Read(str(number)) for number in range(100)), Read("absent"), Read("object", 7, 9)]
    await asyncio.gather(*(store.get("object") for _ in range(64)))
    tasks, loop = [], asyncio.get_running_loop()
    loop.set_task_factory(lambda loop, work, **options: tasks.append(work) or asyncio.Task(work, loop=loop, **options))
    found = await store.fetch(reads)
    assert not tasks
    assert found == [*(b"%d" % number for number in range(100)), None, DATA[7:9]]


async def test_under_mixed_faults_the_counts_equal_the_servers_log(folder, fast):
    faults = {"throttle": 0.1, "reset": 0.1, "short_body": 0.1, "deny": 0.05, "seed": 1}
    with sandbox(folder, {"faults": faults}) as server:
        store = await fast(*server.locate("bucket/my data"))
        outcomes = []
        with metering() as meter:
            for _ in range(60):
                outcomes += await asyncio.gather(store.get("object"), return_exceptions=True)
        logged = server.log()
    assert {outcome if outcome is None or outcome == DATA else type(outcome).__name__ for outcome in outcomes} == {
        DATA,
        "DeniedError",
    }
    assert (meter.requests, meter.wire_bytes) == (len(logged), sum(entry["bytes"] for entry in logged))
    assert sum(meter.statuses.values()) == sum(entry["fault"] in ("throttle", "deny") for entry in logged)


async def test_time_to_first_byte_holds_the_servers_delay(folder, fast):
    with sandbox(folder, {"delay": 0.1}) as server, metering() as meter:
        await (await fast(*server.locate("bucket/my data", "http"))).fetch([Read("1"), Read("2")])
    assert meter.responses == 2
    assert meter.first_byte_seconds >= 0.2 - 0.01


async def test_a_key_cannot_lead_out_of_the_dataset(server, fast):
    with pytest.raises(ReadError, match="outside the dataset"):
        await (await fast(*server.locate("bucket/my data"))).fetch([Read("../other")])


async def test_a_proxy_in_the_environment_is_refused_unless_the_endpoint_is_exempt(server, fast, monkeypatch):
    url, options = server.locate("bucket/my data")
    del options["config_kwargs"]  # They switch proxies off.
    monkeypatch.setenv("http_proxy", server.endpoint)
    monkeypatch.setenv("no_proxy", "example.invalid")
    with pytest.raises(InputError, match="proxies"):
        await (await fast(url, options)).get("7")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert await (await fast(url, options)).get("7") == b"7"


async def test_what_it_cannot_do_is_refused_by_name_before_any_request(server, folder, fast):
    url, s3 = server.locate("bucket/my data")
    before = len(server.log())
    for named, where, options in [
        ("a local path", str(folder), {}),
        ("memory://", "memory://data", {}),
        ("a chained URL", f"simplecache::{url}", {"s3": s3}),
        ("'proxy'", server.endpoint, {"proxy": server.endpoint}),
        ("'version_aware'", url, s3 | {"version_aware": True}),
        ("proxies", url, s3 | {"config_kwargs": {"proxies": {"http": server.endpoint}}}),
        ("way of signing", url, s3 | {"anon": False, "config_kwargs": {"signature_version": "s3"}}),
    ]:
        with pytest.raises(InputError, match=f"{named}.*Use --transport standard"):
            await (await fast(where, options)).get("key")
    assert len(server.log()) == before
