"""Everything that makes a target's figures mean less than they seem to. Each warning names its remedy."""

from collections.abc import Iterator

from storeload.errors import Cause
from storeload.results.record import Generator, TargetResult

SATURATED = 0.85
"""A process that is busy for this share of the time delays the batches that it carries."""


def generator_limits(generator: Generator) -> Iterator[tuple[str, float, str]]:
    """Each of our own kinds of process that was out of CPU, with its load and the remedy."""
    for name, load, remedy in (
        ("a reader", generator.reader_load, "Raise --readers if cores are free, add workers, or use --transport fast"),
        ("Locust", generator.locust_load, "Add --processes or workers"),
        ("the sandbox", generator.sandbox_load, "Use fewer users, a slower network profile or a real store"),
    ):
        if load is not None and load >= SATURATED:
            yield name, load, remedy


def generator_warnings(target: TargetResult) -> Iterator[str]:
    for name, load, remedy in generator_limits(target.generator):
        yield (
            f"the load generator was the limit: {name} was out of CPU (busy {load:.0%} of the time), "
            f"so the latencies include our own delay and the store may be faster. {remedy}."
        )


def fill_warnings(target: TargetResult) -> Iterator[str]:
    if target.missing_chunks and Cause.MISSING_CHUNK not in target.errors:  # Otherwise those batches failed.
        yield (
            f"{target.missing_chunks:,} reads met a missing chunk and got the fill value, which is counted in the "
            "samples but is not data. Check the dataset, or pass --missing-chunks fail."
        )


def cache_warnings(target: TargetResult) -> Iterator[str]:
    if target.cache != "none":
        yield (
            f"the {target.cache} cache served {target.cache_hit_ratio or 0:.0%} of the samples, "
            "so these figures are not the store's. Pass --cache none for those."
        )
    elif target.requests is not None and target.requests < target.batches and not target.missing_chunks:
        yield (
            f"{target.batches:,} batches made only {target.requests:,} requests, so a cache in the client served some "
            "and these figures are not the store's. Switch that cache off to measure the store."
        )


def target_warnings(target: TargetResult) -> Iterator[str]:
    if target.simulated:
        served = "read from local files" if "://" not in target.url else "in the sandbox, and the network was simulated"
        yield f"the dataset is a synthetic sample {served}. These figures describe no real store; pass -H URL for that."
    if target.batches + target.failures == 0:
        yield "no batch was read. Give it more users or a longer run."
    yield from generator_warnings(target)
    yield from fill_warnings(target)
    if target.dropped:
        yield (
            f"{target.dropped:,} batches fell due and were dropped, as no user was free to start them. "
            "They are in no latency. Add users or lower --rate."
        )
    yield from cache_warnings(target)
