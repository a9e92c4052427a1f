"""zarr-python under storeload against the same reads in a plain script: python -m benchmarks.plain_script"""

import asyncio
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import zarr

from benchmarks.scoreboard import conclude
from tests.support.locust import headless, target_flags
from tests.support.servers import nginx

LEAST, ROUNDS, SECONDS, USERS = 0.9, 5, 5, 8
CHUNK, BATCH, BATCHES = 64, 256, 100


async def _read_for_a_while(url: str, options: dict) -> float:
    """On one event loop, which is faster than zarr-python's blocking calls from threads."""
    options = options | {"config_kwargs": {"max_pool_connections": 256}}
    array = await zarr.api.asynchronous.open_array(store=url, mode="r", storage_options=options)
    await array.getitem(slice(BATCH))

    async def user(chance: Random) -> int:
        batches = 0
        while perf_counter() < started + SECONDS:
            start = chance.randrange(BATCHES) * BATCH
            await array.getitem(slice(start, start + BATCH))
            batches += 1
        return batches

    started = perf_counter()
    rate = sum(await asyncio.gather(*(user(Random(seed)) for seed in range(USERS)))) / (perf_counter() - started)
    await array.store.fs._s3creator.__aexit__(None, None, None)
    return rate


def _script(url: str, options: dict) -> float:
    return asyncio.run(_read_for_a_while(url, options))


def _round(folder: Path, url: str, options: dict) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        plain = fresh.submit(_script, url, options).result()
    arguments = (*target_flags(url, options), "--batch-size", BATCH, "-u", USERS, "-t", SECONDS, "--readers", 1)
    target = headless(folder, "zarr", *arguments).target
    return target["batches"] / target["seconds"], plain


def main() -> None:
    values = np.random.default_rng(0).integers(0, 16, (BATCH * BATCHES, 28, 28), dtype=np.uint8)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        zarr.create_array(folder / "bucket" / "data.zarr", data=values, chunks=(CHUNK, 28, 28))
        with nginx(folder) as server:
            rounds = [_round(folder, *server.locate("bucket/data.zarr")) for _ in range(ROUNDS)]
    ours, plain = map(median, zip(*rounds, strict=True))
    figure = f"{ours / plain:.2f}x ({ours:.0f} against {plain:.0f} batches a second)"
    conclude([("zarr-python under storeload, against a plain script", figure, f"{LEAST}x", ours / plain >= LEAST)])


if __name__ == "__main__":
    main()
