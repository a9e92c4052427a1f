"""Keeps a conversion's memory near what it uses."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """glibc and Arrow would each keep freed chunks in a heap for every thread, which triples the peak.

    Call it before any thread starts and before pyarrow is imported.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if _glibc is not None:
        _glibc.mallopt(_M_ARENA_MAX, 1)


def release_freed() -> None:
    """A writer's index grows between the freed chunks, and glibc by itself gives back only the top of its heap."""
    if _glibc is not None:
        _glibc.malloc_trim(0)
