"""Lets a repeatable option stand on several lines of locust.conf."""

from collections.abc import Collection
from io import StringIO
from typing import Any, TextIO

from configargparse import DefaultConfigFileParser
from locust.argument_parser import LocustConfigParser


class RepeatingConfigParser(LocustConfigParser):
    """Locust's keeps only a key's last line, so an earlier threshold would go unchecked and the run would pass."""

    def __init__(self, repeatable: Collection[str]) -> None:
        self._repeatable = repeatable

    def parse(self, stream: TextIO) -> dict[str, Any]:
        settings: dict[str, Any] = super().parse(stream)  # type: ignore[no-untyped-call]
        if stream.name.endswith(".toml") or not stream.seekable():
            return settings
        stream.seek(0)
        gathered: dict[str, list[Any]] = {}
        for line in stream:
            for key, value in DefaultConfigFileParser().parse(StringIO(line)).items():
                if key.removeprefix("--") in self._repeatable:
                    gathered.setdefault(key, []).extend(value if isinstance(value, list) else [value])
        return {**settings, **gathered}
