"""Sweeps: axes of values that form a grid of points, or that are sampled at random."""

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gatcore import seeds
from gatcore.arrays import Floats
from gatcore.errors import SpecError, spec_error
from gatcore.specs.section import FieldError, Section, Whole
from gatcore.specs.validation import validate

Scale = Literal["linear", "log"]
End = Annotated[float, Field(ge=-1e100, le=1e100)]


class Range(Section):
    """Evenly spaced values, both ends included."""

    start: End
    stop: End
    steps: Annotated[Whole, Field(ge=1)]
    scale: Scale = "linear"

    @model_validator(mode="after")
    def _log_ends_are_positive(self) -> Self:
        if self.scale == "log" and min(self.start, self.stop) <= 0:
            raise FieldError("start" if self.start <= 0 else "stop", "must be positive on a log scale")
        return self


class SampledRange(Range):
    """Evenly spaced values, both ends included. Under `sample`, any value between them."""

    steps: Annotated[Whole | None, Field(ge=1, description="Not used under `sample`")] = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Axis:
    path: str
    values: Sequence[Any]
    scale: Scale
    is_sampled: bool = False
    """Whether it has a value for each point, and so is no side of a grid."""

    def without_repeats(self) -> "Axis":
        return Axis(self.path, list({repr(value): value for value in self.values}.values()), self.scale)

    def repeat_note(self, value: Any) -> str | None:
        """Rounding a range to whole numbers repeats values as easily as a slip in a list does."""
        if self._counts[identity(value)] < 2:
            return None
        return (
            f"The sweep repeats {self.path} = {json.dumps(value, ensure_ascii=False):.60}. Those "
            "points share their random numbers, so they are copies, and no further evidence."
        )

    @cached_property
    def _counts(self) -> Counter[float | str]:
        return Counter(map(identity, self.values))


def identity(value: Any) -> float | str:
    """The same for values that mean the same, such as 1 and 1.0."""
    return float(value) if type(value) in (int, float) else json.dumps(value, sort_keys=True)


Definition = Range | list[Any]


def parse_definition(
    at: str, raw: object, evaluate: Callable[[str], float], is_sampled: bool = False
) -> Definition:
    """`evaluate` gives the value of a formula at either end of a range."""
    if isinstance(raw, dict):
        ends = {}
        for end in (it for it in ("start", "stop") if isinstance(raw.get(it), str)):
            try:
                ends[end] = evaluate(raw[end])
            except ValueError as error:
                cause = error.faults[0].detail if isinstance(error, SpecError) else str(error)
                raise spec_error(f"{at}/{end}", cause) from None
        return validate(SampledRange if is_sampled else Range, raw | ends, at)
    if not isinstance(raw, list) or not raw:
        raise spec_error(at, "must be a list of at least one value, or a range with start, stop and steps")
    return raw


def grid_size(definitions: Sequence[Definition]) -> int:
    """The number of points, found without making any."""
    return math.prod(axis.steps if isinstance(axis, Range) else len(axis) for axis in definitions)


def expand(path: str, definition: Definition, whole: bool | None) -> Axis:
    """`whole` is None for a field of unknown type, which gets whole numbers if the range has no others."""
    if isinstance(definition, list):
        return Axis(path, definition, "linear")
    spacing = np.geomspace if definition.scale == "log" else np.linspace
    values = spacing(definition.start, definition.stop, definition.steps).tolist()
    # Fifteen digits make the third step of 0.1 read 0.3; the ends stay exactly as given.
    values[1:-1] = [float(f"{value:.15g}") for value in values[1:-1]]
    if whole is None:
        whole = all(value.is_integer() for value in values)
    return Axis(path, [round(value) for value in values] if whole else values, definition.scale)


def sample(path: str, definition: Definition, whole: bool | None, points: int, seed: int) -> Axis:
    """More points, or other axes, leave each point's value as it is."""
    quantiles = seeds.generator(seed, 0, f"sample of {path}").random(points)
    scale = "linear" if isinstance(definition, list) else definition.scale
    return Axis(path, _Sampled(definition, bool(whole), quantiles), scale, is_sampled=True)


@dataclass(frozen=True, eq=False)
class _Sampled(Sequence[Any]):
    """Works out each value on demand, since a shard needs only a few of them."""

    definition: Definition
    whole: bool
    quantiles: Floats

    def __len__(self) -> int:
        return len(self.quantiles)

    def __getitem__(self, index: Any) -> Any:
        quantile = float(self.quantiles[index])
        if isinstance(self.definition, list):
            return self.definition[int(quantile * len(self.definition))]
        low, high = sorted([self.definition.start, self.definition.stop])
        if self.whole:
            # Rounding down from one more gives the last whole number as much room as the others.
            low, high = math.ceil(low), math.floor(high) + 1
        is_log = self.definition.scale == "log"
        value = low * (high / low) ** quantile if is_log else low + (high - low) * quantile
        return math.floor(value) if self.whole else min(max(float(f"{value:.8g}"), low), high)


def coordinates(axes: Sequence[Axis], index: int) -> dict[str, Any]:
    """The values at one point. The last axis changes fastest."""
    found = {}
    for axis in reversed(axes):
        index, place = (index, index) if axis.is_sampled else divmod(index, len(axis.values))
        found[axis.path] = axis.values[place]
    return dict(reversed(found.items()))
