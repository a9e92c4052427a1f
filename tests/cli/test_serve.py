import json
import shlex
import signal
import subprocess
import sys
from itertools import islice

import fsspec
import pytest
from typer.testing import CliRunner

from storeload.cli.main import app
from storeload.errors import InputError
from storeload.scenario.flags import parse_storage_options


def test_what_it_prints_reaches_the_data_until_ctrl_c(tmp_path):
    (tmp_path / "my-bucket").mkdir()
    (tmp_path / "my-bucket" / "a.json").write_text("{}")
    (tmp_path / "my-bucket" / "chunk").write_text("data")
    log = tmp_path / "log.jsonl"
    command = [sys.executable, "-m", "storeload.cli", "serve", tmp_path, "--log", log, "--absent", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            for _, url, *flags in map(shlex.split, islice(server.stdout, 3, 6)):
                fs, root = fsspec.url_to_fs(url.removesuffix("/DATASET"), **parse_storage_options(flags[1::2]))
                assert fs.cat_file(f"{root}/a.json") == b"{}"
                with pytest.raises(FileNotFoundError):
                    fs.cat_file(f"{root}/chunk")
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.communicate(timeout=30)[1], server.returncode) == ("", 0)
    assert [json.loads(line)["fault"] for line in log.read_text().splitlines()].count("absent") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing is not a folder"),
        ([".", "--delay", "soon"], "--delay: 'soon' is not a duration"),
        ([".", "--total-bandwidth", "0"], "--total-bandwidth: must be greater than 0"),
        ([".", "--short-body", "5"], "--short-body: must be less than or equal to 1"),
        ([".", "--deny", "0.7", "--flip", "0.7"], "the shares of the faults add up to more than 1"),
        ([".", "--network", "same-regoin"], "Did you mean 'same-region'"),
        ([".", "--log", "missing/log"], "cannot write the log"),
    ],
)
def test_bad_input_is_refused_by_name(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, ["serve", *arguments], catch_exceptions=False)
