"""The files of a results folder."""

from pathlib import Path

from storeload.report.html import render_report
from storeload.report.markdown import render
from storeload.report.summary import summarise
from storeload.results.files import write_atomically
from storeload.results.stored import Stored


def write_outputs(folder: Path, record: Stored) -> None:
    """The JSON goes first: everything else can be made again from it."""
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / f"{record.kind}.json", record.model_dump_json(indent=1) + "\n")
    write_atomically(folder / "summary.md", render(summarise(record)))
    write_atomically(folder / "report.html", render_report(record))
