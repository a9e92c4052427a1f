"""Whole runs of the real command, held against the server's log."""

import csv
import json
from itertools import accumulate

import pytest

from storeload.results.histogram import Histogram
from tests.support.locust import ROOT, headless, target_flags, target_table, write_scenario
from tests.support.sandbox import sandbox
from tests.swarm.datasets import (
    BATCHES,
    CHUNK,
    DIRECT,
    IMAGES,
    SAMPLES,
    assert_counts_equal_log,
    assert_each_chunk_read,
    chunk_reads,
)


def test_without_arguments_eight_users_read_a_sample_for_ten_seconds(tmp_path):
    run = headless(tmp_path, "hub", environment={"LOCUST_RESULTS": ""})
    (folder,) = (tmp_path / "results").iterdir()
    result = json.loads((folder / "result.json").read_text())
    (target,) = result["targets"]
    assert result["complete"]
    assert (target["workload"]["users"], target["workload"]["dataset_samples"]) == (8, 70_000)
    assert target["seconds"] > 9.5
    assert (target["batches"] > 0, target["failures"], target["client"]) == (True, 0, "direct")
    assert target["latency_ms"]["p50"] >= 20, "the default network's delay"
    for text in (run.output, (folder / "summary.md").read_text()):
        assert "Locust summary" in text
        assert "simulated" in text


def test_each_format_client_and_store_counts_what_the_server_logs(tmp_path, server):
    targets = [
        target_table(server, "bucket/hub", "s3", name="hub-s3", format="hub"),
        target_table(server, "bucket/hub", "gs", name="hub-gs", format="hub", order="shuffled-samples"),
        target_table(server, "bucket/data.zarr", "s3", name="zarr-s3"),
        target_table(server, "bucket/data.zarr", "gs", name="zarr-gs", order="sequential"),
        target_table(server, "bucket/data.zarr", "http", name="zarr-http", client="direct"),
        target_table(server, "bucket/data.zarr", "s3", name="zarr-fast", client="direct", transport="fast"),
    ]
    scenario = write_scenario(tmp_path / "scenario.toml", targets, batch_size=3 * CHUNK, epochs=2, users=12)
    run = headless(tmp_path, "hub,zarr", "--scenario", scenario, "--csv", "locust", "--html", "locust.html")

    assert_counts_equal_log(run.targets.values(), server.log())
    assert {entry["method"] for entry in server.log()} <= {"GET", "HEAD"}
    for target in run.targets.values():
        assert (target["batches"], target["failures"], target["workload"]["users"]) == (2 * 14, 0, 2)
        assert target["decoded_bytes"] == 2 * IMAGES.nbytes
        assert [epoch["samples"] for epoch in target["epochs"]] == [SAMPLES, SAMPLES]
        assert len(Histogram(target["latency_ms"]["histogram"])) == target["batches"]
    assert run.targets["zarr-http"]["requests"] == run.targets["zarr-fast"]["requests"] == 2 * BATCHES
    assert run.targets["zarr-http"]["wire_bytes"] == 2 * IMAGES.nbytes
    with (tmp_path / "locust_stats.csv").open() as file:
        assert {row["Name"] for row in csv.DictReader(file)} == {*run.targets, "Aggregated"}
    assert "zarr-fast" in (tmp_path / "locust.html").read_text()


def test_csv_files_are_whole_and_quiet_when_the_process_is_slow_to_exit(tmp_path, server):
    (slow := tmp_path / "slow_exit.py").write_text("import atexit, gevent\natexit.register(gevent.sleep, 1.5)\n")
    flags = (*target_flags(*server.locate("bucket/data.zarr")), *DIRECT, "--epochs", 1)
    run = headless(tmp_path, f"zarr,{slow}", *flags, "--csv", "locust")
    with (tmp_path / "locust_stats.csv").open() as file:
        assert {int(row["Request Count"]) for row in csv.DictReader(file)} == {run.target["batches"]}


@pytest.mark.parametrize(("client", "scheme"), [("library", "s3"), ("direct", "gs")])
def test_every_user_has_a_batch_in_flight_at_once_and_the_last_ones_count(tmp_path, served, client, scheme):
    users, delay = 120, 2.5
    with sandbox(served, {"delay": delay}) as server:
        url, options = server.locate("bucket/data.zarr", scheme)
        flags = target_flags(url, options | ({"max_concurrency": 1} if scheme == "s3" else {}))
        run = headless(tmp_path, "zarr", *flags, "--client", client, "--batch-size", CHUNK, "-u", users, "-t", 2)
        log = server.log()
    # No batch can end before the stop, so each was in flight with all the others.
    assert run.target["batches"] == users
    assert run.target["latency_ms"]["max"] < 2 * delay * 1000, "a batch that queued for a connection waits twice"
    assert run.target["latency_ms"]["p50"] >= delay * 1000
    assert run.target["seconds"] >= delay
    assert_counts_equal_log([run.target], log)


def test_a_seed_fixes_the_batches_whether_it_comes_as_a_flag_a_variable_or_from_locust_conf(tmp_path, server):
    def order(folder, *arguments, environment=None):
        before = len(server.log())
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        headless(folder, "zarr", *flags, *DIRECT, "-u", 1, "--epochs", 2, *arguments, environment=environment)
        assert_each_chunk_read(server.log()[before:], times=2, trials=1)
        return chunk_reads(server.log()[before:])[1:]

    (tmp_path / "configured").mkdir()
    (tmp_path / "configured" / "locust.conf").write_text("seed = 6\n")
    scenario = write_scenario(tmp_path / "scenario.toml", [], seed=6)
    by_flag = order(tmp_path / "flag", "--seed", 5)
    assert order(tmp_path / "variable", "--scenario", scenario, environment={"LOCUST_SEED": "5"}) == by_flag
    assert order(tmp_path / "configured") != by_flag
    assert by_flag[:BATCHES] != by_flag[BATCHES:] != sorted(by_flag[BATCHES:])


OWN_LOCUSTFILE = """
from locust import LoadTestShape, task
from storeload import ZarrUser

class Mine(ZarrUser):
    host = {url!r}

    def on_stop(self):
        pass

    @task
    def read_and_note(self):
        if self.read_batch():
            self.environment.events.request.fire(request_type="own", name="after", response_time=1, response_length=0)

class TwoSteps(LoadTestShape):
    def tick(self):
        return (1, 1) if self.get_run_time() < 1.5 else (3, 3) if self.get_run_time() < 3.5 else None
"""


def test_a_subclass_with_its_own_host_task_and_load_shape_runs(tmp_path, served):
    locustfile = tmp_path / "mine.py"
    locustfile.write_text(OWN_LOCUSTFILE.format(url=str(served / "bucket" / "data.zarr")))
    run = headless(tmp_path, locustfile, *DIRECT, "--json-file", "locust")
    counts = {entry["name"]: entry["num_requests"] for entry in json.loads((tmp_path / "locust.json").read_text())}
    assert counts["data.zarr"] == run.target["batches"]
    assert counts["data.zarr"] - 3 <= counts["after"] <= counts["data.zarr"], "the built-in task must not run as well"
    assert (run.target["timeline"][0]["users"], run.target["workload"]["users"]) == (1, 3)
    assert list(accumulate(moment["batches"] for moment in run.target["timeline"]))[-1] == run.target["batches"]
    assert (run.target["requests"], run.target["wire_bytes"], run.target["setup"]["requests"]) == (None, None, None)


def test_the_users_own_loader_is_metered(tmp_path, server):
    (tmp_path / "team_loader.py").write_text((ROOT / "examples" / "zarr_loader.py").read_text())
    flags = target_flags(*server.locate("bucket/data.zarr"))
    run = headless(
        tmp_path, "zarr", *flags, "--client", "team_loader:Loader", "--batch-size", CHUNK, "--epochs", 1, "-u", 3
    )
    assert (run.target["samples"], run.target["decoded_bytes"]) == (SAMPLES, IMAGES.nbytes)
    assert run.target["wire_bytes"] == IMAGES.nbytes, "opening each user's loader is set-up"
    assert run.target["missing_chunks"] is None
    assert_counts_equal_log([run.target], server.log())


def test_a_missed_threshold_on_any_line_of_locust_conf_exits_3_and_is_in_the_summary(tmp_path, server):
    flags = target_flags(*server.locate("bucket/data.zarr", "http"))
    (tmp_path / "locust.conf").write_text("threshold = requests_per_batch<1\nthreshold = [p95<1h]\n")
    run = headless(tmp_path, "zarr", *flags, *DIRECT, "--epochs", 1, "--reset-stats", expect=3)
    assert any("cover the whole run" in warning for warning in run.result["warnings"])
    assert [(outcome["metric"], outcome["passed"]) for outcome in run.result["thresholds"]] == [
        ("requests_per_batch", False),
        ("p95", True),
    ]
    assert "MISSED" in (run.results / "summary.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-H", "{served}/bucket/hub", "--processes", "2"], "Use locustfiles/hub.py"),
        (["--batch-size", "0", "--order", "shufled-samples"], "Did you mean 'shuffled-samples'?"),
        (["--results", "{served}/bucket/data.zarr/zarr.json/results"], "cannot write results"),
        (["--scenario", str(ROOT / "configs" / "mixed.toml")], "Add locustfiles/hub.py"),
        (["-H", "{served}/bucket/data.zarr", "--max-bytes", "1MB"], "no budget can be kept"),
    ],
)
def test_bad_input_exits_2_before_any_load(tmp_path, served, arguments, said):
    run = headless(tmp_path, "zarr", *(argument.format(served=served) for argument in arguments), expect=2)
    assert run.output.count(said) == 1, run.output
    assert "spawned" not in run.output
    assert not (run.results / "result.json").exists()
