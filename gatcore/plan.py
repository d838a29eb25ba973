"""A spec that has been understood: its sweep, and the validated experiment at each point."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Self

from gatcore.cost import Cost
from gatcore.datasets.dataset import DatasetFacts
from gatcore.errors import DatasetError, Fault, SpecError, dataset_error, pointer, spec_error
from gatcore.kinds import KINDS
from gatcore.limits import GIB, Limits
from gatcore.specs import sweep
from gatcore.specs.data import DatasetSource
from gatcore.specs.placement import check_placement
from gatcore.specs.point import Point
from gatcore.specs.section import DataSpec, ModelOptions, Section
from gatcore.specs.spec import Spec
from gatcore.specs.template import Template, numeric_fields
from gatcore.specs.validation import fields_of, plain_json, unknown, validate

_UNSWEPT_FIELDS = {"data": ("source",), "models": ("type", "name")}
_DEFAULT_LIMITS = Limits()


class Plan:
    """Made by `make_plan` from a user's spec, or by `load` from one that `make_plan` resolved."""

    def __init__(self, spec: dict[str, Any], limits: Limits | None = None) -> None:
        top = validate(Spec, spec)
        self.spec = spec
        self.kind, self.name, self.tags = top.kind, top.name, top.tags
        self.trials, self.seed, self.device = top.trials, top.seed, top.device
        self.keep, self.baseline = top.keep, top.baseline
        self._top = top
        self._kind = KINDS[top.kind]

        definitions = {path: sweep.parse_definition(path, raw) for path, raw in top.sweep.items()}
        self.size = sweep.grid_size(list(definitions.values()))
        if limits:
            _check_size(self.size, self.trials, limits)
        self._data = self._data_template(top.data)
        self._settings = self._settings_template(top)
        # The usual models depend on the data, and so on the data's axes.
        data_axes = [self._axis(path, axis, []) for path, axis in definitions.items() if _is_in_data(path)]
        entries = top.models or self._kind.default_models(
            self._data.resolve(sweep.coordinates(data_axes, 0), None)
        )
        self._models = [self._model_template(entry, index) for index, entry in enumerate(entries)]
        self.model_names: list[str] = [model.raw["name"] for model in self._models]
        self._check_names()
        self.axes = [self._axis(path, axis, self._models) for path, axis in definitions.items()]

    @classmethod
    def load(cls, spec: dict[str, Any]) -> Self:
        return cls(spec)

    @property
    def dataset_names(self) -> set[str]:
        if not issubclass(self._data.section, DatasetSource):
            return set()
        return set(self._top.sweep.get("data.name") or [self._data.raw["name"]])

    def point(self, index: int) -> Point:
        coordinates = sweep.coordinates(self.axes, index)
        data = self._data.resolve(coordinates, None)
        models = [model.resolve(coordinates, data) for model in self._models]
        settings = self._settings.resolve(coordinates, data) if self._settings else None
        return Point(index, coordinates, data, models, settings, self.seed, self.keep)

    def filled_spec(self, points: Sequence[Point]) -> dict[str, Any]:
        """The spec with its defaults written out. It gives the same points when submitted again."""
        swept = points[0].coordinates
        spec = self._top.model_dump(exclude=_settings_names())
        spec["data"] = self._data.filled([point.data for point in points], swept)
        spec["models"] = [
            model.filled([point.models[index] for point in points], swept)
            for index, model in enumerate(self._models)
        ]
        for path, raw in self._top.sweep.items():
            definition = sweep.parse_definition(path, raw)
            spec["sweep"][path] = definition if isinstance(definition, list) else definition.model_dump()
        if self._settings:
            sections = [point.settings for point in points if point.settings]
            spec[self._settings.path] = self._settings.filled(sections, swept)
        return spec

    def _data_template(self, raw: dict[str, Any]) -> Template[DataSpec]:
        raw = {"source": "csbm", **raw}
        sources = self._kind.sources
        if raw["source"] not in list(sources):
            raise spec_error("/data/source", unknown(f"{self.kind} source", raw["source"], sources))
        return Template(sources[raw["source"]], raw, "data", "/data")

    def _settings_template(self, top: Spec) -> Template[Section] | None:
        own = self._kind.settings
        for name in _settings_names():
            if getattr(top, name) is not None and (own is None or name != own[0]):
                raise spec_error(pointer(name), f"does not apply to kind {self.kind!r}")
        return Template(own[1], getattr(top, own[0]) or {}, own[0], pointer(own[0])) if own else None

    def _model_template(self, entry: str | dict[str, Any], index: int) -> Template[ModelOptions]:
        at = pointer("models", index)
        raw = {"type": entry} if isinstance(entry, str) else entry
        if "type" not in raw:
            raise spec_error(f"{at}/type", "is required")
        if raw["type"] not in list(self._kind.models):
            where = at if isinstance(entry, str) else f"{at}/type"
            raise spec_error(where, unknown(f"{self.kind} model", raw["type"], self._kind.models))
        raw = {"name": raw["type"], **raw}
        return Template(self._kind.models[raw["type"]], raw, f"models.{raw['name']}", at)

    def _check_names(self) -> None:
        for index, name in enumerate(self.model_names):
            if not isinstance(name, str):
                raise spec_error(pointer("models", index, "name"), "must be text")
            if name in self.model_names[:index]:
                raise spec_error(pointer("models", index), f"two models are called {name!r}; give one a name")
        if self.baseline is not None and self.baseline not in self.model_names:
            raise spec_error("/baseline", unknown("model name", self.baseline, self.model_names))
        for index, output in enumerate(self.keep):
            if output not in self._kind.keeps:
                raise spec_error(pointer("keep", index), f"kind {self.kind!r} has no {output} to keep")

    def _axis(
        self, path: str, definition: sweep.Definition, models: Sequence[Template[ModelOptions]]
    ) -> sweep.Axis:
        templates: list[Template[Section]] = [self._data, *models, *filter(None, [self._settings])]
        whole_by_path = {
            f"{template.path}.{field}": numeric_fields(template.section).get(field, False)
            for template in templates
            for field in fields_of(template.section)
            if field not in _UNSWEPT_FIELDS.get(template.path.partition(".")[0], ())
        }
        if path not in whole_by_path:
            raise spec_error(pointer("sweep", path), unknown("path", path, whole_by_path))
        return sweep.expand(path, definition, whole_by_path[path])


def _is_in_data(path: str) -> bool:
    return path.startswith("data.")


def _settings_names() -> set[str]:
    return {kind.settings[0] for kind in KINDS.values() if kind.settings}


def _no_facts(name: str) -> DatasetFacts:
    raise dataset_error(f"no dataset is called {name!r}")


def make_plan(
    raw: object, limits: Limits = _DEFAULT_LIMITS, facts: Callable[[str], DatasetFacts] | None = None
) -> tuple[Plan, list[Cost]]:
    """Validates a spec at every point, and gives its plan and one trial's cost at each point.

    `facts` describes a dataset by name, or raises `DatasetError`.
    """
    written = plain_json(raw.model_dump() if isinstance(raw, Spec) else raw)
    if not isinstance(written, dict):
        raise spec_error("", "a spec must be an object")
    check_placement(written)
    draft = Plan(written, limits)
    describe = cache(facts or _no_facts)
    points, costs = [], []
    for index in range(draft.size):
        try:
            point = draft.point(index)
            cost = KINDS[draft.kind].assess(point, _facts_of(point.data, describe), limits)
            _check_cost(cost, draft.device, limits)
        except SpecError as error:
            swept = sweep.coordinates(draft.axes, index)
            raise SpecError(_at_point(fault, swept) for fault in error.faults) from None
        points.append(point)
        costs.append(cost)
    coefficients = sum(cost.coefficients for cost in costs)
    if "edges" in draft.keep and coefficients > limits.max_kept_edges:
        limit = limits.describe("max_kept_edges")
        raise spec_error("/keep", f"about {coefficients:,.0f} coefficients to keep pass {limit}")
    return Plan.load(draft.filled_spec(points)), costs


def _facts_of(data: DataSpec, describe: Callable[[str], DatasetFacts]) -> DatasetFacts | None:
    try:
        return describe(data.name) if isinstance(data, DatasetSource) else None
    except DatasetError as error:
        raise spec_error("/data/name", "; ".join(fault.detail for fault in error.faults)) from None


def _at_point(fault: Fault, coordinates: Mapping[str, Any]) -> Fault:
    """Names the point, for a fault that may hold only there."""
    holds_everywhere = fault.detail.startswith(("unknown", "is required"))
    if not coordinates or holds_everywhere or fault.pointer.startswith("/sweep/"):
        return fault
    where = ", ".join(f"{path} = {value!r:.60}" for path, value in coordinates.items())
    return Fault(fault.pointer, f"{fault.detail} (at {where})")


def _check_size(points: int, trials: int, limits: Limits) -> None:
    if points > limits.max_points:
        raise spec_error("/sweep", f"the sweep's points pass {limits.describe('max_points')}")
    if points * trials > limits.max_trials:
        raise spec_error(
            "/trials", f"{points:,} points x {trials:,} trials pass {limits.describe('max_trials')}"
        )


def _check_cost(cost: Cost, device: str, limits: Limits) -> None:
    if cost.memory_bytes > limits.max_trial_bytes:
        needed = f"an estimated {cost.memory_bytes / GIB:,.1f} GiB ({cost.memory_bytes:,.0f} bytes) of memory"
        raise spec_error(cost.blame, f"one trial needs {needed}, past {limits.describe('max_trial_bytes')}")
    seconds = cost.seconds_on(device)
    if seconds > limits.max_trial_seconds:
        limit = limits.describe("max_trial_seconds")
        raise spec_error(cost.blame, f"one trial takes an estimated {seconds:,.0f} s, past {limit}")
