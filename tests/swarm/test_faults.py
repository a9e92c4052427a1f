"""What a run reports when the store, a reader or Locust itself goes wrong."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.locust import has_ended, headless, started, target_flags, target_table, wait_for, write_scenario
from tests.support.sandbox import sandbox
from tests.swarm.datasets import BATCHES, CHUNK, DIRECT, SAMPLES, assert_counts_equal_log, chunk_reads


def test_failures_are_grouped_by_cause_and_the_run_goes_on(tmp_path, served):
    shares = {"deny": 0.1, "short_body": 0.1, "stall": 0.05, "throttle": 0.1, "seed": 3}
    with sandbox(served, {"faults": shares}) as server:
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        arguments = ("--epochs", 3, "--read-timeout", 2, "--json-file", "locust")
        run = headless(tmp_path, "zarr", *flags, *DIRECT, *arguments, expect=1)
        log = server.log()
    target = run.target
    faults = [entry["fault"] for entry in log if "/c/" in entry["path"]]
    faults = faults[faults.index(None) + 1 :]  # The trial ends with its first good batch.
    assert target["errors"] == {
        "access denied (403)": faults.count("deny"),
        "short body": faults.count("short_body"),
        "timeout": faults.count("stall"),
        "throttled (503)": faults.count("throttle"),
    }
    assert target["batches"] == faults.count(None) == 3 * BATCHES - target["failures"]
    assert target["samples"] == target["batches"] * CHUNK
    assert target["missing_chunks"] == 0
    assert_counts_equal_log([target], log)
    (locusts,) = json.loads((tmp_path / "locust.json").read_text())
    assert (locusts["num_requests"], locusts["num_failures"]) == (3 * BATCHES, target["failures"])
    assert max(target["latency_ms"]["max"], locusts["max_response_time"]) < 2000, "a time-out is in no latency"
    assert run.result["complete"]


def test_a_flipped_byte_and_a_missing_chunk_are_named_and_a_threshold_can_allow_failures(tmp_path, served):
    inspect = [sys.executable, "-m", "storeload.cli", "inspect", served / "bucket/data.zarr", "--json", "--checksums"]
    (tmp_path / "sums.json").write_bytes(subprocess.run(inspect, capture_output=True, check=True).stdout)
    with sandbox(served, {"faults": {"flip": 0.2}}) as flipping, sandbox(served) as sound:
        targets = [
            target_table(flipping, "bucket/data.zarr", "http", name="flipped", verify="sums.json"),
            target_table(sound, "bucket/holes.zarr", "http", name="counted"),
            target_table(sound, "bucket/holes.zarr", "http", name="strict", missing_chunks="fail"),
        ]
        scenario = write_scenario(tmp_path / "scenario.toml", targets, epochs=1, thresholds=["failure_ratio<50%"])
        run = headless(tmp_path, "zarr", "--scenario", scenario, *DIRECT, expect=0)
        flips = [entry for entry in [entry for entry in flipping.log() if "/c/" in entry["path"]][1:] if entry["fault"]]
    flipped = run.targets["flipped"]
    assert flipped["errors"] == {"checksum mismatch": len(flips)}
    assert int(flipped["error_examples"]["checksum mismatch"].split("sample ")[1]) // CHUNK in chunk_reads(flips)
    assert (run.targets["counted"]["missing_chunks"], run.targets["counted"]["failures"]) == (3, 0)
    assert any(warning.startswith("counted:") and "fill value" in warning for warning in run.result["warnings"])
    assert not any(warning.startswith("strict:") and "fill value" in warning for warning in run.result["warnings"])
    assert (run.targets["strict"]["errors"], run.targets["strict"]["samples"]) == ({"missing chunk": 3}, SAMPLES - 30)


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_lost_readers_batches_fail_and_it_is_replaced(tmp_path, served, sent):
    with sandbox(served, {"delay": 0.2}) as server:
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        arguments = ("--headless", *flags, *DIRECT, "-u", 2, "--epochs", 1, "--read-timeout", 2, "--readers", 1)
        with started(tmp_path, "zarr", *arguments) as run:
            wait_for(lambda: len(chunk_reads(server.log())) > 5)
            (reader,) = run.descendants("storeload.reader")
            reader.send_signal(sent)
            assert run.code == 1, run.output
    assert list(run.target["errors"]) == ["reader died"]
    assert run.target["batches"] + run.target["failures"] == BATCHES
    assert run.target["batches"] > BATCHES / 2
    assert run.result["complete"]
    assert has_ended(reader)


def test_a_store_that_goes_down_gives_failures_without_a_hot_loop_and_then_recovery(tmp_path, served):
    with sandbox(served, {"delay": 0.02}) as first:
        flags = target_flags(*first.locate("bucket/data.zarr", "http"))
        with started(tmp_path, "zarr", "--headless", *flags, *DIRECT, "-u", 2, "-t", 600) as run:
            wait_for(lambda: len(chunk_reads(first.log())) > 5)
            os.kill(first.pid, signal.SIGKILL)
            down_at = time.monotonic()
            time.sleep(2)
            with sandbox(served, port=first.port) as second:
                wait_for(lambda: len(chunk_reads(second.log())) > 10)
                down_for = time.monotonic() - down_at
                run.process.terminate()
                assert run.code == 1
    assert "cannot connect" in run.target["errors"]
    # Each user pauses at least 25, 50, 100, 200, 400 and then 500 ms.
    assert run.target["failures"] <= 2 * (6 + down_for / 0.5)
    assert run.target["batches"] > 15


SHAPED = """
from locust import LoadTestShape
from storeload import ZarrUser

class Reader(ZarrUser):
    pass

class Steady(LoadTestShape):
    def tick(self):
        return (2, 2) if self.get_run_time() < 100 else None
"""


@pytest.mark.parametrize(
    ("sent", "files", "arguments"),
    [(signal.SIGINT, "zarr", ("--processes", 2)), (signal.SIGTERM, "zarr", ()), (signal.SIGTERM, "shaped.py", ())],
    ids=["ctrl-c with workers", "sigterm", "sigterm under a load shape"],
)
def test_a_signal_leaves_partial_results(tmp_path, served, sent, files, arguments):
    (tmp_path / "shaped.py").write_text(SHAPED)
    with sandbox(served, {"delay": 0.02}) as server:
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        with started(tmp_path, files, "--headless", *flags, *DIRECT, "--epochs", 10**6, *arguments) as run:
            wait_for(lambda: len(chunk_reads(server.log())) > 20)
            children = run.descendants()
            os.killpg(run.process.pid, sent)  # As a terminal does.
            assert run.code == 1, run.output
        assert_counts_equal_log([run.target], server.log())
    assert (run.result["complete"], run.result["ended_by"], run.target["failures"]) == (False, "interrupted", 0)
    assert "interrupted" in (run.results / "summary.md").read_text()
    assert "Traceback" not in run.output, run.output
    wait_for(lambda: all(map(has_ended, children)), 10)


def test_ctrl_c_does_not_wait_for_a_stalled_store(tmp_path, served):
    with sandbox(served, {"faults": {"stall": 1, "after": 5}, "delay": 0.05}) as server:
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        with started(tmp_path, "zarr", "--headless", *flags, *DIRECT, "-u", 2, "-t", 600, "--read-timeout", 600) as run:
            wait_for(lambda: sum(entry["fault"] == "stall" for entry in server.log()) == 2)
            run.process.send_signal(signal.SIGINT)
            assert run.code == 1, run.output
    assert any("2 batches were in flight" in warning for warning in run.result["warnings"])


STUCK_LOADER = """
import time

class Loader:
    def __init__(self, fs, path):
        self.reads = 0

    def __len__(self):
        return 1000

    def read(self, indices):
        self.reads += 1
        time.sleep(600 if self.reads > 2 else 0)  # After the opening and the trial batch.
        return indices
"""


def test_sigterm_cuts_short_the_wait_for_stalled_batches_after_the_time_limit(tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK_LOADER)
    arguments = ("-H", tmp_path, "--client", "stuck:Loader", "-u", 1, "-t", 1, "--read-timeout", 600)
    with started(tmp_path, "zarr", "--headless", *arguments) as run:
        run.await_output("still in flight")
        run.process.terminate()
        assert run.code == 1, run.output
    assert (run.result["complete"], run.result["ended_by"]) == (False, "interrupted")


def test_a_reader_out_of_open_files_is_not_blamed_on_the_store(tmp_path, served):
    (tmp_path / "limited.py").write_text("import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))\n")
    with sandbox(served, {"delay": 0.2}) as server:
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        arguments = (*flags, *DIRECT, "-u", 100, "--readers", 1, "--epochs", 10)
        run = headless(tmp_path, "limited.py,zarr", *arguments, expect=1)
    assert any("limit of open files" in warning for warning in run.result["warnings"])


def test_killing_locust_outright_leaves_no_worker_reader_or_sandbox(tmp_path):
    scenario = write_scenario(tmp_path / "scenario.toml", [{"sample": {"name": "mnist", "samples": 512}}])
    with started(tmp_path, "hub", "--headless", "--scenario", scenario, "-t", 600, "--processes", 1) as run:
        run.await_output("All users spawned")
        children = run.descendants()
        run.process.kill()
        assert len(children) >= 3
        wait_for(lambda: all(map(has_ended, children)), 10)


BUSY_LOADER = """
class Loader:
    def __init__(self, fs, path):
        pass

    def __len__(self):
        return 1000

    def read(self, indices):
        sum(range(500_000))
        return indices
"""


def test_a_reader_out_of_cpu_is_a_warning_in_every_report(tmp_path):
    (tmp_path / "busy.py").write_text(BUSY_LOADER)
    run = headless(tmp_path, "zarr", "-H", tmp_path, "--client", "busy.py:Loader", "-t", 2, "-u", 4, "--readers", 1)
    assert any("load generator was the limit" in warning for warning in run.result["warnings"]), run.target["generator"]
    for text in (run.output, *((run.results / name).read_text() for name in ("summary.md", "report.html"))):
        assert "out of CPU" in text
