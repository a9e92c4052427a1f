"""Runs the storeload command inside the test's own process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from storeload.cli.main import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def storeload(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    argv = patch.object(sys, "argv", ["storeload", *map(str, arguments)])
    with argv, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
        main()
    return Outcome(ending.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
