"""Shows how far a series of runs has come: a bar in a terminal, a line for each run in a log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from storeload.report.document import printable

_Step = TypeVar("_Step")


@contextmanager
def tracked(steps: Sequence[_Step]) -> Iterator[Iterator[_Step]]:
    """Each step is shown as its `str`."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # Drawing shares the cores with the run being measured, so it is rare.
    bar = Progress(*columns, console=console, refresh_per_second=1, transient=True)
    task = bar.add_task("", total=len(steps))

    def walk() -> Iterator[_Step]:
        for done, step in enumerate(steps):
            bar.update(task, completed=done, description=printable(str(step)))
            if not console.is_terminal:
                console.out(f"[{done + 1}/{len(steps)}] {printable(str(step))}", highlight=False)
            yield step

    if console.is_terminal:
        with bar:
            yield walk()
    else:
        yield walk()
