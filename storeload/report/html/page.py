"""What the report shows of a record beyond its summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from storeload.report.document import Row, Table
from storeload.results.record import Environment

Tone = Literal["good", "bad", "plain"]


@dataclass(frozen=True)
class Chart:
    title: str
    figure: Mapping[str, Any]
    """Plotly's `data` and `layout`."""
    note: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    tone: Tone
    """Of the verdict."""
    charts: Sequence[Chart]
    tiles: Sequence[tuple[str, str]] = ()
    """Names and figures, which stand in for the summary's first table."""
    tiles_note: str = ""
    settings: Sequence[Table] = ()


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def environment_table(environment: Environment) -> Table:
    facts = environment.model_dump(exclude={"libraries"}) | environment.libraries
    rows = [Row([name.replace("_", " "), str(value)]) for name, value in facts.items() if value]
    return Table("Environment", ["Name", "Value"], rows, labels=2, folded=True)
