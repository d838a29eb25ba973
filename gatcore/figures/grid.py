"""A sweep arranged for drawing: its distinct values in order, and the cell that each row falls in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal, TypeVar, cast

import numpy as np

from gatcore.arrays import Floats, Mask
from gatcore.experiments.plan import Plan
from gatcore.figures.text import field_label, value_labels
from gatcore.specs.sweep import identity

Array = TypeVar("Array", Floats, Mask)
Cell = tuple[int, ...]
Scale = Literal["linear", "log", "ordinal"]


@dataclass(frozen=True)
class Dimension:
    path: str
    values: list[Any]
    """Distinct; ascending if numeric."""
    numeric: bool
    scale: Scale
    offsets: list[int]
    """What each value adds to the index of a point."""

    @property
    def positions(self) -> Floats:
        return np.array(range(len(self.values)) if self.scale == "ordinal" else self.values, dtype=float)

    @cached_property
    def labels(self) -> list[str]:
        return value_labels(self.values)

    @property
    def axis_scale(self) -> str:
        return "log" if self.scale == "log" else "linear"

    @property
    def least_gap(self) -> float:
        """Between neighbouring values on their scale, as a share of their whole range."""
        gaps = np.diff(np.log(self.positions) if self.scale == "log" else self.positions)
        return float(gaps.min() / gaps.sum())


class Grid:
    """Only axes that vary count. The longest numeric one comes first, and runs along x.

    A sampled sweep has no grid, and so no dimensions.
    """

    def __init__(self, plan: Plan) -> None:
        dimensions = []
        stride = plan.size
        for axis in () if plan.sample else plan.axes:
            stride //= len(axis.values)
            dimensions.append(_dimension(axis.path, axis.values, axis.scale == "log", stride))
        varying = (dimension for dimension in dimensions if len(dimension.values) > 1)
        self.dimensions = sorted(varying, key=lambda it: (it.numeric, len(it.values)), reverse=True)
        self.shape = tuple(len(dimension.values) for dimension in self.dimensions)
        self._places = {
            dimension.path: {identity(value): place for place, value in enumerate(dimension.values)}
            for dimension in self.dimensions
        }

    def cell(self, point: dict[str, Any]) -> Cell:
        return tuple(places[identity(point[path])] for path, places in self._places.items())

    def index(self, cell: Cell) -> int:
        """The cell's point in the plan."""
        return sum(dimension.offsets[place] for dimension, place in zip(self.dimensions, cell, strict=True))

    def slices(self, drawn: int, most: int) -> list[Cell]:
        """Settings of the dimensions after the first `drawn`, evenly thinned to `most`."""
        shape = self.shape[drawn:]
        return [tuple(map(int, np.unravel_index(flat, shape))) for flat in spread(math.prod(shape), most)]

    def lattice(self, most: int) -> list[int]:
        """Up to `most` points of the plan, spread evenly over the values of every dimension."""
        counts = [1] * len(self.shape)
        while growing := [
            at
            for at, count in enumerate(counts)
            if count < self.shape[at] and math.prod(counts) // count * (count + 1) <= most
        ]:
            counts[min(growing, key=counts.__getitem__)] += 1
        return sorted(map(self.index, product(*map(spread, self.shape, counts))))

    def label(self, places: Cell) -> str:
        """Names a cell, or a slice, which is the end of a cell."""
        dimensions = self.dimensions[len(self.dimensions) - len(places) :]
        pairs = zip(dimensions, places, strict=True)
        return ", ".join(f"{field_label(it.path)} = {it.labels[place]}" for it, place in pairs)


def in_slice(values: Array, rest: Cell) -> Array:
    """The part of an array over the grid that lies in one slice."""
    index: Any = (..., *rest)
    return cast(Array, values[index])


def spread(count: int, most: int) -> list[int]:
    """Up to `most` of the indices below `count`, evenly spaced. The last is always among them."""
    return sorted(round(index) for index in np.linspace(count - 1, 0, min(count, most)))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _dimension(path: str, values: Sequence[Any], log: bool, stride: int) -> Dimension:
    numeric = all(map(_is_number, values))
    distinct = {identity(value): index for index, value in enumerate(values)}.values()
    order = sorted(distinct, key=lambda index: values[index]) if numeric else list(distinct)
    ordered = [values[index] for index in order]
    scale: Scale = "log" if log else _natural_scale(ordered) if numeric else "ordinal"
    return Dimension(path, ordered, numeric, scale, [index * stride for index in order])


def _natural_scale(values: list[float]) -> Scale:
    """A list such as 100, 1000, 10000 is a log sweep in all but name. One that also holds 0 fits no scale."""
    positive = np.array([value for value in values if value > 0], dtype=float)
    if len(positive) < 3 or positive[-1] < 4 * positive[0] or values[0] < 0:
        return "linear"
    if _unevenness(np.log(positive)) >= _unevenness(positive):
        return "linear"
    if values[0] > 0:
        return "log"
    return "ordinal" if positive[-1] > 20 * positive[0] else "linear"


def _unevenness(values: Floats) -> float:
    gaps = np.diff(values)
    return float(gaps.std() / gaps.mean())
