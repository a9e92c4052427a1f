"""Durations and sizes as people type them."""

import re
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, Field

SECONDS_IN = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
_PART = re.compile(r"(\d+\.?\d*|\.\d+)\s*(us|ms|min|s|m|h)\s*")


def _seconds(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a duration, such as 30, '250ms' or '1m30s'")
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text and not _PART.sub("", text):
        return sum(float(number) * SECONDS_IN[unit] for number, unit in _PART.findall(text))
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{value!r} is not a duration. Write it like 30, '250ms' or '1m30s'") from None


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0, le=30 * 86400, allow_inf_nan=False)]
Size = Annotated[ByteSize, BeforeValidator(_not_a_boolean), Field(gt=0, lt=2**63)]
Count = Annotated[int, BeforeValidator(_not_a_boolean), Field(gt=0, lt=2**63)]
Positive = Annotated[float, BeforeValidator(_not_a_boolean), Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
