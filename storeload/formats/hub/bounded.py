"""Concurrent work under the same bound as `Store.fetch`."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from storeload.storage.store import FETCH_CONCURRENCY, together

T = TypeVar("T")
R = TypeVar("R")


async def each(work: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """The results in order. An item starts only when there is room, so few are in memory at once."""
    results: dict[int, R] = {}
    queue = iter(enumerate(items))

    async def drain() -> None:
        for position, item in queue:
            results[position] = await work(item)

    await together(drain() for _ in range(min(len(items), FETCH_CONCURRENCY)))
    return [results[position] for position in range(len(items))]
