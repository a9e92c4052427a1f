"""What crosses the socket between a Locust process and a reader: msgpack arrays, and never the data itself.

    to the reader     [ticket, request, argument]
    from the reader   [ticket, answer]

Answers come as their work ends, in any order. When the socket closes, the reader exits.
"""

from enum import IntEnum
from typing import Any

import msgpack
from pydantic import BaseModel

from storeload.results.record import ArraySummary
from storeload.scenario.model import Target


class Request(IntEnum):
    OPEN = 0
    """`Opening` -> `Opened`, or the text of a refusal."""
    READ = 1
    """A batch's number in the plan -> `Figures`."""
    EXPECT = 2
    """A number of users -> `Figures` of getting ready for them."""
    CLOSE = 3
    """None -> None, or the text of what went wrong."""


class Opening(BaseModel):
    target: Target
    seed: int
    read_timeout: float
    users: int


class Opened(BaseModel):
    samples: int
    arrays: list[ArraySummary]
    notes: list[str]
    settings: dict[str, Any]
    counted_by: str | None
    open_seconds: float
    open_requests: int
    requests: int
    """For opening and the trial batch together, as is `wire_bytes`."""
    wire_bytes: int


def unpacker() -> msgpack.Unpacker:
    return msgpack.Unpacker(use_list=False, strict_map_key=False)
