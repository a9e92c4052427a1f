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
from zarr.codecs import BloscCodec

from benchmarks.scoreboard import conclude
from tests.support.locust import headless, target_flags
from tests.support.servers import nginx

LEAST, ROUNDS, SECONDS, USERS = 0.9, 5, 4, 8
BATCH, BATCHES = 256, 20
CHUNKS = {"4 chunks of 50 KB": (64, 784), "1 chunk of 8 MB": (256, 32768)}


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


def _row(case: str, chunk: tuple[int, int]) -> tuple[str, str, str, bool]:
    values = np.random.default_rng(0).integers(0, 16, (BATCH * BATCHES, chunk[1]), dtype=np.uint8)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        zarr.create_array(
            folder / "bucket" / "data.zarr", data=values, chunks=chunk, compressors=BloscCodec(cname="lz4")
        )
        with nginx(folder) as server:
            rounds = [_round(folder, *server.locate("bucket/data.zarr")) for _ in range(ROUNDS)]
    ours, plain = map(median, zip(*rounds, strict=True))
    figure = f"{ours / plain:.2f}x ({ours:.0f} against {plain:.0f} batches a second)"
    return f"zarr-python against a plain script, {case}", figure, f"{LEAST}x", ours / plain >= LEAST


def main() -> None:
    conclude([_row(case, chunk) for case, chunk in CHUNKS.items()])


if __name__ == "__main__":
    main()
