"""The event loop that reads run on."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
# Threads start only when needed. With asyncio's default of a few, blocking reads would queue behind each other.
_MOST_THREADS = 65536


def run(work: Coroutine[Any, Any, T], transport: str = "standard") -> T:
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        return runner.run(work)
