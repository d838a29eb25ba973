"""Bounds `by_class`, which would otherwise grow with layers x heads x classes².

Past the bound it lists the pairs among the largest classes. Those entries stay exact, and `groups` still
covers every edge.
"""

import math
from collections import Counter

from gatcore.results.records import ClassLimit, ClassName
from gatcore.results.rows import AttentionRow

MOST_CLASSES = 50
MOST_PAIRS = 1 << 17
"""In all the heads of one network."""


def classes_that_fit(heads: int) -> int:
    """In each head of a network that has so many."""
    return max(2, min(MOST_CLASSES, math.isqrt(MOST_PAIRS // heads)))


def merge_limits(first: ClassLimit | None, second: ClassLimit | None) -> ClassLimit | None:
    """A pair's sums are complete only if both sides list it. A side without a limit lists every pair."""
    if first is None or second is None:
        return first or second
    listed = [name for name in first["listed"] if name in second["listed"]]
    return {"classes": max(first["classes"], second["classes"]), "listed": listed}


def bounded(row: AttentionRow, limit: ClassLimit | None = None) -> AttentionRow:
    """The row within its trials' limit, saying what that leaves out.

    The trials of release 0.1.0 had no limit, so their rows keep the classes that have the most edges.
    """
    limit = limit or _limit_by_edges(row)
    if limit is None:
        return row
    listed = set(limit["listed"])
    pairs = [pair for pair in row["by_class"] if pair["target"] in listed and pair["source"] in listed]
    edges = row["groups"]["intra"]["count"] + row["groups"]["inter"]["count"]
    edges -= sum(pair["count"] for pair in pairs)
    return {**row, "by_class": pairs, "left_out": {"classes": limit["classes"] - len(listed), "edges": edges}}


def _limit_by_edges(row: AttentionRow) -> ClassLimit | None:
    ends: Counter[ClassName] = Counter()
    for pair in row["by_class"]:
        ends[pair["target"]] += pair["count"]
        ends[pair["source"]] += pair["count"]
    if len(ends) <= MOST_CLASSES:
        return None
    ranked = sorted(ends, key=lambda name: (-ends[name], str(name)))
    return {"classes": len(ranked), "listed": ranked[:MOST_CLASSES]}
