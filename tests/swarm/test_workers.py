"""A master with workers, in one command and in several."""

import json
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

from storeload.results.histogram import Histogram
from tests.support.locust import headless, started, target_flags, target_table, wait_for, write_scenario
from tests.support.sandbox import sandbox
from tests.support.servers import free_port, minio
from tests.swarm.datasets import BATCHES, DIRECT, SAMPLES, assert_counts_equal_log, assert_each_chunk_read, chunk_reads


def master(folder, port, workers, *arguments):
    link = ("--master", "--master-bind-host", "127.0.0.1", "--master-bind-port", port, "--expect-workers", workers)
    return started(folder / "master", "zarr", "--headless", *link, *arguments)


def worker(folder, port, *arguments, environment=None):
    return started(folder, "zarr", "--worker", "--master-port", port, *arguments, environment=environment)


@contextmanager
def eavesdropper(port):
    """Passes connections on to `port`. Gives its own port and all the bytes that cross."""
    heard = bytearray()

    def pump(source, sink):
        with suppress(OSError), source:
            while data := source.recv(2**16):
                heard.extend(data)
                sink.sendall(data)

    def accept():
        with suppress(OSError):
            while near := listener.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", port))
                except OSError:
                    near.close()
                    continue
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1], heard
        listener.shutdown(socket.SHUT_RDWR)


def test_two_processes_read_each_sample_once_an_epoch_and_lose_no_batch(tmp_path, served):
    with sandbox(served, {"delay": 0.02}) as server:
        flags = target_flags(*server.locate("bucket/data.zarr"))
        run = headless(tmp_path, "zarr", *flags, *DIRECT, "--epochs", 3, "--processes", 2, "--readers", 1)
        log = server.log()
    assert_each_chunk_read(log, times=3, trials=2)
    assert_counts_equal_log([run.target], log)
    assert [epoch["samples"] for epoch in run.target["epochs"]] == [SAMPLES] * 3
    assert len(Histogram(run.target["latency_ms"]["histogram"])) == 3 * BATCHES
    assert run.result["environment"]["workers"] == 2


def test_separate_workers_use_their_own_keys_and_no_secret_crosses_the_link(tmp_path, served):
    port = free_port()
    with minio(tmp_path / "minio") as store, eavesdropper(port) as (tapped, heard), ExitStack() as stack:
        store.upload(served / "bucket" / "data.zarr", "bucket/data.zarr")
        url, options = store.locate("bucket/data.zarr")
        flags = target_flags(url, options | {"secret": "the-masters-own-secret"})
        run = stack.enter_context(master(tmp_path, port, 2, *flags, *DIRECT, "--epochs", 2, "--html", "locust.html"))
        by_flags = (f"--storage-option=key={store.key}", f"--storage-option=secret={store.secret}")
        by_variables = {"AWS_ACCESS_KEY_ID": store.key, "AWS_SECRET_ACCESS_KEY": store.secret}
        workers = [
            stack.enter_context(worker(tmp_path / "first", tapped, *by_flags)),
            stack.enter_context(worker(tmp_path / "second", tapped, environment=by_variables)),
        ]
        assert [each.code for each in (run, *workers)] == [0, 0, 0], run.output
    assert (run.target["samples"], run.target["failures"], run.target["requests"]) == (2 * SAMPLES, 0, 2 * BATCHES)
    assert store.endpoint.encode() in heard, "the scenario did cross"
    written = b"".join(path.read_bytes() for path in (tmp_path / "master").rglob("*") if path.is_file())
    for secret in ("the-masters-own-secret", store.secret, store.key):
        assert secret.encode() not in heard + written


def test_a_lost_workers_share_is_read_by_one_that_joins_late(tmp_path, served):
    port = free_port()
    with sandbox(served, {"delay": 0.25}) as server, ExitStack() as stack:
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        arguments = (*flags, *DIRECT, "--epochs", 3, "-u", 3, "--enable-rebalancing")
        run = stack.enter_context(master(tmp_path, port, 2, *arguments))
        doomed = stack.enter_context(worker(tmp_path / "doomed", port))
        stack.enter_context(worker(tmp_path / "steady", port))
        wait_for(lambda: len(chunk_reads(server.log())) > 8)
        doomed.process.kill()
        stack.enter_context(worker(tmp_path / "late", port))
        assert run.code == 0, run.output
    assert [epoch["samples"] for epoch in run.target["epochs"]] == [SAMPLES] * 3
    assert run.target["generator"]["readers"] == 3
    assert "was lost" in json.dumps(run.result["warnings"])


def test_losing_the_only_worker_ends_the_run_as_incomplete(tmp_path, served):
    port = free_port()
    with sandbox(served, {"delay": 0.1}) as server, ExitStack() as stack:
        flags = target_flags(*server.locate("bucket/data.zarr", "http"))
        run = stack.enter_context(master(tmp_path, port, 1, *flags, *DIRECT, "--epochs", 1000))
        doomed = stack.enter_context(worker(tmp_path / "doomed", port))
        wait_for(lambda: len(chunk_reads(server.log())) > 50)
        doomed.process.kill()
        assert run.code == 1, run.output
    assert (run.result["complete"], run.result["ended_by"]) == (False, "workers lost")
    assert 0 < run.target["batches"] < 1000 * BATCHES


def test_workers_keep_apart_two_targets_that_differ_only_in_their_endpoint(tmp_path, served):
    with sandbox(served) as first, sandbox(served) as second:
        targets = [target_table(server, "bucket/data.zarr", transport="fast") for server in (first, second)]
        scenario = write_scenario(tmp_path / "scenario.toml", targets, epochs=1)
        run = headless(tmp_path, "zarr", "--scenario", scenario, *DIRECT, "--processes", 1, "--csv", "locust")
        for target, server in zip(run.result["targets"], (first, second), strict=True):
            assert_counts_equal_log([target], server.log())
