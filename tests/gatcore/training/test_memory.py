"""A trial stays within its estimate of memory. `benchmarks.memory` tries larger and more shapes."""

import pytest

from benchmarks.harness import in_fresh_process
from benchmarks.memory import DENSE, SPARSE, TINY, Case, added_and_estimated

# From the smallest estimate on, because they share a process, whose peak never falls.
CASES = [
    Case(DENSE | {"n": 700, "d": 348, "classes": 349, "q": 0.2}, "gat", {"heads": 8}),
    Case(DENSE | {"n": 900}, "gatv2", {"heads": 8, "width": 64}),
    Case(SPARSE | {"n": 5000}, "lcat", {"base": "gatv2", "heads": 4, "width": 64}),
    Case(TINY | {"n": 20}, "mlp", {"depth": 3, "width": 3000}),
    Case(TINY | {"n": 20}, "gat", {"heads": 256, "width": 320}),
]


@pytest.mark.long
def test_the_peak_stays_within_the_estimate():
    for case, (added, estimated) in zip(CASES, in_fresh_process(added_and_estimated, CASES), strict=True):
        assert 1e7 < added < estimated, case
