"""Refuses an array of which too much must be in memory to read one sample."""


def over_limit(size: int, limit: int, rewritten: str) -> str | None:
    """The array's `error`, if it has one."""
    if size <= limit:
        return None
    return (
        f"{size:,} bytes must be loaded to read one sample, which is over max_batch_bytes ({limit:,}). "
        f"Raise that, or write {rewritten}"
    )
