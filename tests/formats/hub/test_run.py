"""A whole run with deeplake as the client."""

from tests.support.in_process import storeload
from tests.support.locust import headless, target_flags


def test_a_library_run_is_verified_counted_as_the_server_logs_it_and_only_reads(copy_of, served, tmp_path):
    checksums = tmp_path / "checksums.json"
    checksums.write_text(storeload("inspect", copy_of("dl3_commits"), "--ref", "alt", "--json", "--checksums").out)
    server, chosen = served("dl3_commits", "library")
    settings = ["--client", "library", "--ref", "alt", "--verify", checksums, "--batch-size", 16, "--readers", 1]
    run = headless(tmp_path / "run", "hub", *target_flags(chosen.url, chosen.storage_options), *settings, "--epochs", 3)
    result, logged = run.target, server.log()
    assert (result["client"], result["failures"], len(result["epochs"])) == ("library", 0, 3)
    assert result["requests"] >= 2 * result["batches"] > 0
    assert result["requests"] + result["setup"]["requests"] == len(logged)
    assert result["wire_bytes"] + result["setup"]["wire_bytes"] == sum(entry["bytes"] for entry in logged)
    assert {entry["method"] for entry in logged} == {"GET"}
