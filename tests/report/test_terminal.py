import io
import subprocess
import sys

import pytest
from rich.console import Console

from storeload.report.figures import figure
from storeload.report.result_sections import result_document
from storeload.report.terminal import print_document
from tests.support.records import result, target


def shown(record, width=80, terminal=True):
    console = Console(file=io.StringIO(), width=width, height=25, force_terminal=terminal, color_system=None)
    print_document(result_document(record), console)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [40, 80])
def test_no_figure_is_cut_however_long_the_name(width):
    text = shown(result(target("n" * 150, batches=10**9, p50=1_234_567)), width)
    assert {"25,600,000,000", "20,000,000", "1,234,567", "2,469,134", "4.00", "1.50x"} <= set(text.split())
    assert max(map(len, text.splitlines())) <= width


def test_in_a_pipe_each_row_is_one_line():
    rows = [line.split() for line in shown(result(target("n" * 150)), terminal=False).splitlines()]
    assert ["n" * 150, "25,600", "20.0", "80.0", "120", "160", "4.00", "1.50x"] in rows


def test_markup_and_control_characters_are_shown_not_obeyed():
    text = shown(result(target("[red]a[/b]"), warnings=["\x1b[2J :smile:\r\nnext"]))
    assert "[red]a[/b]" in text
    assert r"- \x1b[2J :smile: next" in text


def test_a_name_that_the_encoding_lacks_is_escaped():
    file = io.TextIOWrapper(io.BytesIO(), "ascii")
    print_document(result_document(result(target("größe"))), Console(file=file))
    assert rb"gr\xf6\xdfe" in file.buffer.getvalue()


def test_what_went_wrong_is_all_shown():
    troubled = target(
        failures=2,
        errors={"timeout": 2},
        error_examples={"timeout": "c/0/1 took too long"},
        retries=17,
        statuses={"503": 19},
        dropped=23,
        service_ms={"p50": 29.5},
        utilisation=0.31,
        counted_by="TileDB",
    )
    text = shown(result(troubled, complete=False, ended_by="interrupt"), terminal=False)
    for expected in ["incomplete run, 2 batches failed", "(interrupt)", "c/0/1", "503: 19", "TileDB's own counts"]:
        assert expected in text
    assert {"17", "23", "29.5", "31.0%"} <= set(text.split())


def test_warnings_and_findings_come_straight_after_the_headline_figures():
    text = shown(result(target(statuses={"503": 400}), warnings=["The network was simulated."]))
    places = [
        text.index(words) for words in ("Samples/s", "was simulated", "1. mnist: the store throttled", "Work done")
    ]
    assert places == sorted(places)


def test_a_command_is_one_line_however_narrow_the_terminal():
    array = {"name": "images", "dtype": "uint8", "shape": [784], "sample_bytes": 784, "chunk_samples": 4096}
    workload = {"dataset_samples": 70_000, "batch_size": 256, "arrays": [array]}
    lines = shown(result(target(url="/my  [red]data", workload=workload)), width=40).splitlines()
    command = (
        "storeload convert '/my  [red]data' my-red-data-256.zarr --format zarr --chunk-samples 256 --arrays images"
    )
    assert f"   {command}" in lines


@pytest.mark.parametrize(
    ("value", "text"), [(0.000012345, "0.0000123"), (9.996, "10.0"), (99.96, "100"), (1e9, "1,000,000,000"), (7, "7")]
)
def test_figures_have_three_digits_and_no_exponent(value, text):
    assert figure(value) == text


def test_reporting_a_run_imports_nothing_slow():
    code = "import sys, storeload.report.outputs, storeload.report.terminal; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "fsspec", "zarr", "plotly"} & set(modules)
