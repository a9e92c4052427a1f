"""Cache settings that cannot go together."""

from collections import Counter
from collections.abc import Iterator, Sequence

from storeload.scenario.model import Target


def _conflicts(target: Target) -> Iterator[str]:
    given = [key for key in ("cache_limit", "cache_preserve", "cache_preload") if getattr(target, key) is not None]
    if target.cache == "none":
        # A cache that is switched off in so many words leaves its settings idle, as in one cell of a sweep.
        if given and "cache" not in target.model_fields_set:
            yield f"{given[0]} needs a cache. Add one, such as --cache file"
    elif target.cache_preload and len(given) > 1:
        yield f"a preloaded cache takes no more samples. Leave out {given[0]} or cache_preload"
    elif target.cache == "readonly" and not target.cache_preload:
        yield "the readonly cache needs cache_preload, a file that a run with cache_preserve wrote"


def cache_conflicts(targets: Sequence[Target]) -> Iterator[str]:
    yield from (f"{target.name}: {conflict}" for target in targets for conflict in _conflicts(target))
    for path, count in Counter(target.cache_preserve for target in targets if target.cache != "none").items():
        if path and count > 1:
            yield f"{count} targets would preserve their caches in {path}. Give each its own cache_preserve"
