"""A model as a spec lists it, and the candidates that `tune` makes of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gatcore.errors import SpecError
from gatcore.model import Model, Point
from gatcore.sources.source import Source
from gatcore.specs import sweep
from gatcore.specs.section import Section
from gatcore.specs.template import Steps, Template
from gatcore.training.model import TrainedModel
from gatcore.training.recipes import RecipeName, recipe_defaults


@dataclass(frozen=True, eq=False)
class Candidate:
    """One model with one choice of its tuned values. A model that is not tuned is its only candidate."""

    model: Model
    settings: Section | None
    """The kind's own section, as it holds for this candidate."""
    values: dict[str, Any]
    """The value of each tuned path."""

    def seen_from(self, point: Point) -> Point:
        return point if self.settings is point.settings else replace(point, settings=self.settings)


def defaults_of(section: type[Section], data: Source, recipe: RecipeName) -> dict[str, Any]:
    return section.defaults_for(data) | recipe_defaults(recipe, section)


class Contender:
    """`settings` is the spec's own `training` or `threshold` section."""

    def __init__(self, template: Template[Model], settings: Template[Section] | None, recipe: RecipeName):
        self.template, self._settings, self._recipe = template, settings, recipe
        self.name: str = template.raw["name"]
        self.is_trained = issubclass(template.section, TrainedModel)
        self.axes: list[sweep.Axis] = []
        """Those of `tune` that change this model."""

    @property
    def size(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    def choose_axes(self, tuned: Sequence[sweep.Axis]) -> None:
        """Call it once every axis is bound, since one axis can override another."""
        paths = {path for _, path in self.template.bound.values()}
        if self.is_trained and self._settings:
            paths |= {path for steps, (_, path) in self._settings.bound.items() if not self._overrides(steps)}
        self.axes = [axis for axis in tuned if axis.path in paths]

    def values(self, position: int) -> dict[str, Any]:
        return sweep.coordinates(self.axes, position) if self.axes else {}

    def model(
        self,
        coordinates: Mapping[str, Any],
        data: Source,
        position: int = 0,
        variables: dict[str, float] | None = None,
    ) -> Model:
        """`variables` are the data's, for a caller who has them at hand."""
        defaults = defaults_of(self.template.section, data, self._recipe)
        return self.template.resolve(
            {**coordinates, **self.values(position)}, variables or data.variables, defaults
        )

    def settings(self, model: Model, point: Point, position: int) -> Section | None:
        """The spec's section, changed by the tuned values and then by the model's own `training`."""
        shared, values, data = self._settings, self.values(position), point.data
        if not (shared and isinstance(model, TrainedModel) and (values or model.training)):
            return point.settings
        coordinates = point.coordinates | values
        base = shared.resolve(coordinates, data.variables, defaults_of(shared.section, data, self._recipe))
        own = Template(shared.section, model.training, "", f"{self.template.at}/{shared.path}")
        try:
            return own.resolve({}, data.variables, base.model_dump())
        except SpecError as error:
            raise self.template.blame_axes(error, coordinates) from None

    def _overrides(self, setting: Steps) -> bool:
        written = self.template.raw.get("training")
        return ("training", *setting) in self.template.bound or (
            isinstance(written, dict) and setting[0] in written
        )
