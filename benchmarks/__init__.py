"""Measurements beside peers. Run one with `python -m benchmarks.NAME`."""
