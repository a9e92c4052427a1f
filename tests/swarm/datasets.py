"""What the datasets of these tests hold, and how a server's log shows their reads."""

from collections import Counter

import numpy as np

SAMPLES, CHUNK = 400, 10
BATCHES = SAMPLES // CHUNK
IMAGES = np.random.default_rng(0).integers(1, 256, (SAMPLES, 4, 4), dtype=np.uint8)
DIRECT = ("--client", "direct", "--batch-size", CHUNK)
"""One request to a batch."""


def chunk_reads(log):
    """The chunk of each GET of a Zarr chunk, in order."""
    paths = (entry["path"] for entry in log if entry["method"] == "GET")
    return [int(path.partition("/c/")[2].partition("/")[0]) for path in paths if "/c/" in path]


def assert_counts_equal_log(targets, log):
    targets = list(targets)
    assert sum(target["requests"] + target["setup"]["requests"] for target in targets) == len(log)
    counted_bytes = sum(target["wire_bytes"] + target["setup"]["wire_bytes"] for target in targets)
    assert counted_bytes == sum(entry["bytes"] for entry in log)


def assert_each_chunk_read(log, times, trials):
    """Besides the readers' trial batches."""
    reads = Counter(chunk_reads(log)[trials:])
    assert reads == dict.fromkeys(range(BATCHES), times)
