"""The event loop that reads run on."""

import asyncio
import resource
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

T = TypeVar("T")
# Threads start only when needed. With asyncio's default of a few, blocking reads would queue behind each other.
_MOST_THREADS = 65536


def run(work: Coroutine[Any, Any, T], transport: str = "standard") -> T:
    # Each request in flight holds a socket, and no pool limits their number.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, hard), hard))
    # The standard transport keeps the loop that users' own code runs on. Opening a fast store names a missing extra.
    factory = import_module("uvloop").new_event_loop if transport == "fast" and find_spec("uvloop") else None
    with asyncio.Runner(loop_factory=factory) as runner:
        runner.get_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        return runner.run(work)
