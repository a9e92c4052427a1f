"""Measurements of storeload itself. Run one with `python -m benchmarks.NAME`."""
