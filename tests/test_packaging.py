"""The wheel, installed outside the checkout with no extras."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.locust import ROOT


def uv(*arguments):
    """Offline, from the cache that `make install` filled."""
    command = [Path(sys.executable).with_name("uv"), "--offline", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "network was disabled" in done.stderr and not os.environ.get("STORELOAD_REQUIRE_PROGRAMS"):
        pytest.skip("uv's cache no longer holds the dependencies; delete .venv and run make install")
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def storeload(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    uv("venv", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", "--constraint", ROOT / "requirements.lock", *folder.glob("*.whl"))

    def run(*arguments):
        command = [folder / "venv" / "bin" / "storeload", *arguments]
        environment = os.environ | {"STORELOAD_CACHE_DIR": str(folder / "cache")}
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)

    return run


def test_a_shipped_scenario_runs_by_name(storeload, tmp_path):
    done = storeload("run", "mixed", "-t", "1", "--results", tmp_path)
    assert done.returncode == 0, done.stderr
    targets = json.loads((tmp_path / "result.json").read_text())["targets"]
    assert [(target["format"], target["batches"] > 0) for target in targets] == [("hub", True), ("zarr", True)]
    assert (tmp_path / "report.html").stat().st_size > 0


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["arrow"], "arrow"),
        (["tiledb"], "tiledb"),
        (["hub", "--client", "library"], "hub"),
        (["hub", "--cache", "file"], "cache"),
        (["hub", "--transport", "fast"], "fast"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_missing_extra_gives_the_command_that_installs_it(storeload, arguments, extra):
    done = storeload("run", *arguments)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert f"pip install '.[{extra}]'" in done.stderr


def test_a_misspelt_format_gets_a_suggestion(storeload):
    done = storeload("run", "zar")
    assert done.returncode == 2
    assert "Did you mean 'zarr'?" in done.stderr
