"""Locust's web UI, in Chromium."""

import json

import psutil
import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.locust import started, wait_for
from tests.support.sandbox import sandbox
from tests.support.servers import free_port
from tests.swarm.datasets import CHUNK, assert_counts_equal_log, chunk_reads

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    port = free_port()
    arguments = ("--web-port", port, "--client", "direct", "--storage-option", 'params={"sig": "a-secret-signature"}')
    with started(tmp_path_factory.mktemp("ui"), "zarr", *arguments) as run:
        run.url = f"http://127.0.0.1:{port}"
        wait_for(lambda: psutil.Process(run.process.pid).net_connections())
        yield run


def test_it_listens_on_loopback_only(ui):
    listening = [each.laddr.ip for each in psutil.Process(ui.process.pid).net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


@pytest.mark.parametrize(
    "field",
    [
        {"client": "os:system"},
        {"results": "elsewhere"},
        {"scenario": "other.toml"},
        {"storage_option": "anon=true"},
        {"cache_preserve": "file"},
        {"html_file": "page.html"},
        {"host": "simplecache::file://data"},
    ],
    ids=lambda field: next(iter(field)),
)
def test_the_page_cannot_choose_code_paths_scenarios_or_storage_options(ui, field):
    answer = requests.post(f"{ui.url}/swarm", {"user_count": 1, "spawn_rate": 1, **field}, timeout=60).json()
    assert not answer["success"]
    assert "command line" in answer["message"]
    assert not ui.descendants("storeload.reader")


def test_another_website_cannot_start_a_test_through_the_browser(ui):
    form, headers = {"user_count": 1, "spawn_rate": 1}, {"Sec-Fetch-Site": "cross-site"}
    assert "Another website" in requests.post(f"{ui.url}/swarm", form, headers=headers, timeout=60).json()["message"]


def start(page, host, batch_size, order):
    page.locator("input[name=host]").fill(host)
    if not page.locator("input[name=batchSize]").is_visible():
        page.get_by_text("Custom parameters").click()
    page.locator("input[name=batchSize]").fill(str(batch_size))
    page.locator("select[name=order]").select_option(order)
    page.locator("input[name=userCount]").fill("1")
    page.get_by_role("button", name="Start").click()


def stop(page, ui):
    # The panel polls, so an earlier run's links outlast it by a moment.
    expect(page.get_by_text("appear here when the test stops")).to_be_visible(timeout=PATIENCE_MS)
    (ui.results / "result.json").unlink(missing_ok=True)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("link", name="Report", exact=True)).to_be_visible(timeout=PATIENCE_MS)
    return ui.target


def test_a_bad_url_is_explained_and_each_start_is_a_clean_run(ui, served):
    with sandbox(served, {"delay": 0.02}) as server, browser_page() as page:
        page.goto(ui.url)
        assert "a-secret-signature" not in page.content()
        start(page, str(served / "bucket" / "hub"), CHUNK, "sequential")
        expect(page.get_by_text("this is hub data, not zarr")).to_be_visible(timeout=PATIENCE_MS)
        expect(page.get_by_text("valid url format")).to_be_hidden()
        start(page, f"{server.endpoint}/bucket/<b>nothing", CHUNK, "sequential")
        expect(page.get_by_text("<b>nothing: no dataset here")).to_be_visible(timeout=PATIENCE_MS)

        before = len(server.log())
        start(page, f"{server.endpoint}/bucket/data.zarr", CHUNK, "sequential")
        page.get_by_role("tab", name="storeload").click(timeout=PATIENCE_MS)
        live = page.get_by_role("row").filter(has_text="data.zarr")
        expect(live.get_by_role("cell").nth(4)).to_have_text("1.00", timeout=PATIENCE_MS)
        expect(live.get_by_role("cell").nth(5)).to_have_text("1.00x")
        first = stop(page, ui)
        assert chunk_reads(server.log()[before:])[1:6] == [0, 1, 2, 3, 4]
        assert_counts_equal_log([first], server.log()[before:])
        assert "Locust summary" in requests.get(f"{ui.url}/storeload/summary.md", timeout=60).text
        assert (
            requests.get(f"{ui.url}/storeload/report.html", timeout=60).headers["content-type"].startswith("text/html")
        )

        before = len(server.log())
        page.get_by_role("button", name="New").click()
        start(page, f"{server.endpoint}/bucket/packed.zarr", 4 * CHUNK, "shuffled-batches")
        wait_for(lambda: len(chunk_reads(server.log()[before:])) > 20)
        second = stop(page, ui)
        assert (second["name"], second["workload"]["order"]) == ("packed.zarr", "shuffled-batches")
        assert second["samples"] == second["batches"] * 4 * CHUNK
        assert_counts_equal_log([second], server.log()[before:])
    assert (ui.result["complete"], ui.result["scenario"]["users"]) == (True, 1)
    assert "a-secret-signature" not in ui.output + json.dumps(ui.result)
    assert not ui.descendants("storeload.reader")
