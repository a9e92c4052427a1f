"""The files of a results folder."""

from pathlib import Path

from storeload.report.markdown import result_summary
from storeload.results.files import write_atomically
from storeload.results.record import Result


def write_outputs(folder: Path, record: Result) -> None:
    """The JSON goes first: everything else can be made again from it."""
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / f"{record.kind}.json", record.model_dump_json(indent=1) + "\n")
    write_atomically(folder / "summary.md", result_summary(record))
