import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import psutil
import pytest

from storeload.errors import InputError
from storeload.sandbox.launch import start_sample
from storeload.scenario.sandbox import Network, Sample
from tests.support.sandbox import sandbox
from tests.support.servers import free_port

TINY = {"name": "mnist", "samples": 300}


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORELOAD_CACHE_DIR", str(folder))
        yield folder


@pytest.mark.parametrize("via", ["s3", "gs", "http"])
def test_a_sample_is_served_past_any_proxy_until_stopped(via, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    served = start_sample(Sample(**TINY, via=via), "zarr", Network())
    try:
        fs, root = fsspec.url_to_fs(served.url, skip_instance_cache=True, **served.storage_options)
        assert served.url.startswith(via)
        assert "synthetic" in served.url
        assert b'"labels"' in fs.cat_file(f"{root}/zarr.json")
    finally:
        served.stop()
    assert not psutil.pid_exists(served.pid)


def test_two_processes_that_want_one_sample_generate_it_once(capfd):
    sample = Sample(name="mnist", samples=3000, via="file")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: start_sample(sample, "hub", Network()), range(2))
    assert (first.url, first.pid, first.storage_options) == (second.url, None, {})
    assert Path(first.url, "dataset_meta.json").exists()
    assert capfd.readouterr().err.count("generating the synthetic sample mnist") == 1


def test_a_refusal_in_the_sandbox_reaches_the_caller():
    with pytest.raises(InputError, match="Hub has no codec 'snappy'"):
        start_sample(Sample(**TINY, codec="snappy"), "hub", Network())


def test_a_sample_must_be_stored_in_the_format_that_reads_it():
    with pytest.raises(InputError, match="stored as parquet cannot be read as zarr"):
        start_sample(Sample(**TINY, stored_as="parquet"), "zarr", Network())


def test_a_port_in_use_is_refused(tmp_path):
    with sandbox(tmp_path) as first, pytest.raises(InputError, match="in use"), sandbox(tmp_path, port=first.port):
        pass


_PARENT = """
import sys, time
from pathlib import Path
from storeload.sandbox.launch import Network, Order, SandboxProcess
process = SandboxProcess(Order(content=Path(sys.argv[1]), network=Network()))
print(process.pid, *sorted({"aiohttp", "fsspec", "numpy", "zarr"} & sys.modules.keys()), flush=True)
time.sleep(120)
"""


def test_it_is_out_of_reach_of_ctrl_c_and_ends_when_its_parent_is_killed(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _PARENT, tmp_path], text=True, **pipes) as parent:
        try:
            pid, *store_libraries = parent.stdout.readline().split()
            assert store_libraries == []
            assert os.getsid(int(pid)) != os.getsid(parent.pid)
        finally:
            parent.send_signal(signal.SIGKILL)
        # The sandbox shares this pipe, which therefore ends only when it does.
        assert parent.communicate(timeout=30) == ("", "")
