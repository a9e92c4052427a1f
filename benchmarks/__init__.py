"""Measurements of storeload itself. Run one with `python -m benchmarks.NAME`."""

import tests.conftest  # noqa: F401  Dummy keys, and no search for a metadata address.
