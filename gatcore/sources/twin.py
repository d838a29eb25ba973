"""A dataset's twin: the block model that was fitted to it, as a resolved spec holds it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from gatcore.graphs.power_law import blocks_for
from gatcore.specs.section import FieldError

POOR_FIT = 0.05
"""The gap in `neighbours_gain` past which a twin's results say little about its dataset."""
_CHANGED_GUESSES = 0.3
"""Roughly how many of a classifier's guesses the neighbours change. It sets that gap's standard error."""


class Traits(TypedDict):
    """What a dataset and one draw of its twin are compared on."""

    mean_degree: float
    degree_spread: float
    """The standard deviation of log(1 + degree) within the classes."""
    adjusted_homophily: float | None
    clustering: float
    """The chance that two neighbours of a node are joined, averaged over the nodes."""
    linear_accuracy: float
    """The held-out balanced accuracy of a linear classifier on a node's own features."""
    neighbours_gain: float
    """What that accuracy gains if the classifier also sees the neighbours' mean features."""


class Twin(TypedDict):
    n: int
    class_names: list[str]
    class_sizes: list[int]
    densities: list[list[float]]
    """The share of each block's pairs that are joined."""
    degree_exponent: float | None
    kappa: float
    dataset: Traits
    twin: Traits


def with_twin(given: Mapping[str, Any], twin: Twin, has_signal: bool) -> dict[str, Any]:
    """A `csbm`'s fields. Those that are `given` win, and the rest are the twin's."""
    classes, sizes = len(twin["class_sizes"]), np.array(twin["class_sizes"], float)
    fields = {"n": twin["n"], "degree_exponent": twin["degree_exponent"], **given}
    if has_signal and given.get("distance") is None:
        fields.setdefault("kappa", twin["kappa"])
    listed = given.get("blocks") or given.get("proportions")
    fields.setdefault("classes", len(listed) if isinstance(listed, list) else classes)
    if fields["classes"] == classes:
        fields.setdefault("proportions", sizes.tolist())
    if given.get("blocks") is not None or (given.get("p") is not None and given.get("q") is not None):
        return fields

    n, exponent = fields["n"], fields["degree_exponent"]
    if not (_is_above(n, 1) and (exponent is None or _is_above(exponent, 2))):
        # Validation words those faults, and needs some p and q to get that far.
        return {"p": 0.0, "q": 0.0, **fields}
    densities = np.array(twin["densities"]) * (twin["n"] - 1) / (n - 1)
    if densities.max() > 1:
        raise FieldError("n", f"is too small to keep the degrees of {given['like']!r}")
    if fields["classes"] == classes and not {"p", "q", "blocks"} & given.keys():
        return {**fields, "blocks": _rounded(blocks_for(densities, exponent))}
    pairs, is_intra = np.outer(sizes, sizes), np.eye(classes, dtype=bool)
    means = [np.average(densities, weights=pairs * kind) for kind in (is_intra, ~is_intra)]
    return dict(zip("pq", _rounded(blocks_for(np.array([means]), exponent))[0], strict=True)) | fields


def _is_above(value: object, bound: float) -> bool:
    return isinstance(value, int | float) and bound < value <= 2**53


def _rounded(matrix: Any) -> list[list[float]]:
    return [[float(f"{it:.5g}") for it in row] for row in matrix.tolist()]


def twin_notes(name: str, twin: Twin, changed: Sequence[str]) -> Iterator[str]:
    """`changed` names the fields in which the world that runs is not the twin."""
    real, drawn = twin["dataset"], twin["twin"]
    exponent = twin["degree_exponent"]
    degrees = "even degrees" if exponent is None else f"a degree exponent of {exponent:.3g}"
    yield (
        f"The twin of {name!r} has κ = {twin['kappa']:.3g} and {degrees}. The dataset and its twin have mean "
        f"degrees of {real['mean_degree']:.1f} and {drawn['mean_degree']:.1f}, and clustering of "
        f"{real['clustering']:.2f} and {drawn['clustering']:.2f}. A linear classifier gains "
        f"{100 * real['neighbours_gain']:.1f} and {100 * drawn['neighbours_gain']:.1f} points from the "
        "neighbours' features."
    )
    if changed:
        yield f"This world is not that twin, since the spec gives it its own {' and '.join(changed)}."
    gap, labelled = real["neighbours_gain"] - drawn["neighbours_gain"], sum(twin["class_sizes"])
    by_chance = 2 * (2 * _CHANGED_GUESSES / labelled) ** 0.5
    if abs(gap) > max(POOR_FIT, by_chance):
        yield (
            f"The twin fits poorly: neighbours are worth {'less' if gap > 0 else 'more'} in it than in "
            f"{name!r}, by {100 * abs(gap):.0f} points. Do not carry its results over to that dataset."
        )
    elif by_chance > POOR_FIT:
        points = round(100 * by_chance)
        yield f"With {labelled} labelled nodes, a poor fit of under {points} points goes unnoticed."
