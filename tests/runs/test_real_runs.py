"""`compare` and `sweep` around the real `locust`, with their counts held against the server's log."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import zarr

from tests.support.in_process import storeload
from tests.support.locust import PATIENCE, ROOT, has_ended, target_flags, target_table, wait_for, write_scenario
from tests.support.sandbox import sandbox
from tests.swarm.datasets import BATCHES, CHUNK, DIRECT, IMAGES, SAMPLES, assert_counts_equal_log, chunk_reads

BIN = Path(sys.executable).parent
SECRET = "hush-hush-dummy"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, samples in (("whole", CHUNK), ("halved", CHUNK // 2)):
        zarr.create_array(tmp_path / "served/bucket" / name, data=IMAGES, chunks=(samples, 4, 4), compressors=None)
    with sandbox(tmp_path / "served") as server:
        yield server


def stored(path):
    return json.loads(Path(path).read_text())


def command(server, dataset, *program):
    url, options = server.locate(f"bucket/{dataset}")
    flags = target_flags(url, options | {"anon": False, "key": "dummy", "secret": SECRET})
    return shlex.join(map(str, [*program, *flags, *DIRECT, "--readers", 1, "--epochs", 1]))


def test_one_real_pair_catches_twice_the_requests_and_keeps_no_secret(server):
    base = command(server, "whole", BIN / "locust", "-f", ROOT / "locustfiles/zarr.py")
    head = command(server, "halved", BIN / "storeload", "run", "zarr", "--threshold", "requests_per_batch<1.5")
    done = storeload("compare", "--base", base, "--head", head, "--pairs", 1, "--results", "out")
    comment = storeload("comment", "out", "--dry-run").out

    assert done.code == 3, done.err
    assert "## Locust summary: regressed, 1 threshold missed\n" in comment
    assert "| Requests per batch | 1.00 | 2.00 | +100% regressed |" in comment
    assert "| kB per batch | 0.160 | 0.160 | +0.0% unchanged |" in comment
    runs = [stored(f"out/runs/1-{side}/result.json") for side in ("base", "head")]
    assert [run["scenario"]["seed"] for run in runs] == [1, 1]
    assert_counts_equal_log((run["targets"][0] for run in runs), server.log())
    assert SECRET not in done.out + done.err + comment + "".join(file.read_text() for file in Path("out").rglob("*.*"))


def test_a_real_sweep_runs_each_cell_with_its_own_settings(server):
    table = target_table(server, "bucket/whole", format="zarr", client="direct", batch_size=7)
    write_scenario(Path("sweep.toml"), [table], epochs=2, readers=1, matrix={"batch_size": [80, 400], "users": 2})
    done = storeload("sweep", "sweep.toml", "--results", "out")

    assert done.code == 0, done.out
    cells = [cell["runs"][0]["measured"] for cell in stored("out/sweep.json")["cells"]]
    assert [(cell["batches"], cell["workload"]["users"]) for cell in cells] == [(10, 2), (2, 2)]
    assert [(cell["samples"], cell["requests"]) for cell in cells] == [(2 * SAMPLES, 2 * BATCHES)] * 2
    assert_counts_equal_log(cells, server.log())
    summary = Path("out/summary.md").read_text()
    assert "| Target | Batch size | Users | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 |\n" in summary
    assert "| whole | 80 | 2 | 2 | 400 |" in summary


def test_ctrl_c_ends_a_sweep_and_every_process_that_it_started(server):
    table = target_table(server, "bucket/whole", format="zarr", client="direct", batch_size=CHUNK)
    write_scenario(Path("sweep.toml"), [table], run_time="10m", rate=20, readers=1, matrix={"users": [1, 2]})
    arguments = [BIN / "storeload", "sweep", "sweep.toml", "--results", "out"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: len(chunk_reads(server.log())) > 5 or process.poll() is not None)
            started = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=PATIENCE)[1]

    assert (process.returncode, errors) == (1, "[1/2] whole, users 1, run 1\n")
    assert len(started) >= 2
    wait_for(lambda: all(map(has_ended, started)))
    assert "incomplete sweep of 2 cells" in Path("out/summary.md").read_text()
