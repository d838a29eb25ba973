"""A spec that has been understood: its sweep, and the validated experiment at each point."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any, NoReturn, Self

from gatcore.cost import Cost, Speeds
from gatcore.datasets.dataset import DatasetFacts
from gatcore.errors import DatasetError, SpecError, dataset_error, pointer, spec_error
from gatcore.experiments import assessment
from gatcore.experiments.contenders import Candidate, Contender, defaults_of
from gatcore.experiments.kinds import KINDS, PLUGINS
from gatcore.experiments.placement import check_placement
from gatcore.experiments.spec import Spec
from gatcore.limits import Limits
from gatcore.model import Model, Point
from gatcore.results.metrics import METRICS, validation_twin, with_twins
from gatcore.results.tuning import Entry
from gatcore.sources.dataset import DatasetSource
from gatcore.sources.source import Source
from gatcore.sources.twin import Twin
from gatcore.specs import sweep
from gatcore.specs.section import Section
from gatcore.specs.template import Template, numeric_fields
from gatcore.specs.validation import plain_json, unknown, validate
from gatcore.training.recipes import recipe_defaults

_DEFAULT_LIMITS = Limits()
_UNMEASURED = Speeds()
_USUAL_MODELS = 4
_ANY_MODEL = "models.*"


class Plan:
    """Made by `make_plan` from a user's spec, or by `load` from one that `make_plan` resolved."""

    def __init__(self, spec: dict[str, Any], limits: Limits | None = None) -> None:
        written = validate(Spec, spec)
        self._kind = KINDS[written.kind]
        self._check_fields(written)
        source = self._source(written.data)
        top = self._top = self._kind.expand(written, source)
        self.spec = spec
        self.kind, self.name, self.tags = top.kind, top.name, top.tags
        self.trials, self.seed, self.device = top.trials, top.seed, top.device
        self.keep, self.baseline, self.metric, self.reuse = top.keep, top.baseline, top.metric, top.reuse
        self.trains, self.tuned_paths, self.sample = self._kind.trains, list(top.tune), top.sample
        if top.sample and not top.sweep:
            raise spec_error("/sample", "draws its points from `sweep`, which is empty")

        self._data = Template(source, {"source": "csbm", **top.data}, "data", "/data")
        evaluate = partial(
            self._data.evaluate, defaults=recipe_defaults(top.recipe, source), varying=top.sweep
        )
        self._definitions = {
            group: {
                path: sweep.parse_definition(
                    pointer(group, path), raw, evaluate, group == "sweep" and bool(top.sample)
                )
                for path, raw in axes.items()
            }
            for group, axes in (("sweep", top.sweep), ("tune", top.tune))
        }
        swept, tuned = self._definitions.values()
        self.size = top.sample or sweep.grid_size(list(swept.values()))
        if limits:
            candidates, at = sweep.grid_size(list(tuned.values())), "/sample" if top.sample else "/sweep"
            assessment.check_size(self.size, candidates, self.trials, limits, at)
        own = self._kind.settings
        self._settings = (
            Template(own[1], getattr(top, own[0]) or {}, own[0], pointer(own[0])) if own else None
        )
        self.contenders: list[Contender] = []
        # The usual models depend on the data, and so on the data's axes.
        data_axes = [self._axis("sweep", path) for path in swept if path.startswith("data.")]
        entries = top.models or self._kind.usual_models(self._resolve_data(sweep.coordinates(data_axes, 0)))
        templates = [self._model_template(entry, index) for index, entry in enumerate(entries)]
        self.contenders = [Contender(template, self._settings, top.recipe) for template in templates]
        self.model_names = [contender.name for contender in self.contenders]
        for template in templates if "*" not in self.model_names else ():
            template.wildcard = _ANY_MODEL
        declared = [self._data.section.reported_metrics, *(it.section.reported_metrics for it in templates)]
        self.metrics = METRICS | with_twins(metric for metrics in declared for metric in metrics)
        """Those that the table, the source and the models declare, by name."""
        self._check_names()
        self.axes = [self._axis("sweep", path) for path in swept]
        self._share_out([self._axis("tune", path) for path in tuned])

    @classmethod
    def load(cls, spec: dict[str, Any]) -> Self:
        return cls(spec)

    @property
    def dataset_names(self) -> set[str]:
        if not issubclass(self._data.section, DatasetSource):
            return set(self._data.raw.get("fits") or ())
        return set(self._top.sweep.get("data.name") or [self._data.raw["name"]])

    @property
    def plugin_types(self) -> set[str]:
        sections = {it.template.raw["type"]: it.template.section for it in self.contenders}
        return {
            name for name, it in sections.items() if name in PLUGINS and issubclass(it, PLUGINS[name].model)
        }

    @property
    def runs_apart(self) -> bool:
        """Whether each candidate must have a shard of its own, however quick it is thought to be."""
        return any(it.axes or not it.template.section.cost_is_known for it in self.contenders)

    def layer_names(self, points: range | None = None, chosen: range | None = None) -> set[str]:
        """The users' layers that these candidates need at these points; by default, all at all."""
        if all(it.template.section.cost_is_known for it in self.contenders):
            return set()
        at_points = (self.candidates(self.point(index), chosen) for index in points or range(self.size))
        return {name for found in at_points for it in found if (name := it.model.required_layer())}

    @cached_property
    def entries(self) -> list[Entry]:
        """Every candidate of every model. The list is the same at each point, and shards index it."""
        criterion = validation_twin(self.metrics, self.metric)
        return [
            Entry(contender.name, contender.values(position), criterion.name, criterion.better == "lower")
            for contender, position in self._places
        ]

    def repeat_notes(self, coordinates: Mapping[str, Any] | None = None) -> list[str]:
        """On the swept values that are given more than once: those at one point, or else all."""
        notes = (
            axis.repeat_note(value)
            for axis in self.axes
            if not axis.is_sampled
            for value in ([coordinates[axis.path]] if coordinates else axis.values)
        )
        return list(dict.fromkeys(filter(None, notes)))

    def point(self, index: int) -> Point:
        """Of a tuned model, it holds the first candidate."""
        coordinates = sweep.coordinates(self.axes, index)
        data, own, settings = self._resolve_data(coordinates), self._settings, None
        variables = data.variables
        models = [contender.model(coordinates, data, 0, variables) for contender in self.contenders]
        if own:
            defaults = defaults_of(own.section, data, self._top.recipe)
            settings = own.resolve(coordinates, variables, defaults)
        return Point(index, coordinates, self.kind, data, models, settings, self.seed, self.keep)

    def candidates(self, point: Point, chosen: Sequence[int] | None = None) -> list[Candidate]:
        """Those at these places of `entries`, as they run; by default all."""
        first = dict(zip(self.contenders, point.models, strict=True))
        found = []
        for contender, position in self._places if chosen is None else map(self._places.__getitem__, chosen):
            model = contender.model(point.coordinates, point.data, position) if position else first[contender]
            settings = contender.settings(model, point, position)
            found.append(Candidate(self._kind.as_run(model, point), settings, contender.values(position)))
        return found

    def filled_spec(self, points: Sequence[Point]) -> dict[str, Any]:
        """The spec with its defaults written out. It gives the same points when submitted again."""
        spec = self._top.model_dump(
            exclude={name for name in ("metric", "sample") if not getattr(self, name)}
        )
        spec["data"] = self._data.filled([point.data for point in points])
        spec["models"] = [
            contender.template.filled(
                [
                    contender.model(point.coordinates, point.data, at) if at else point.models[index]
                    for point in points
                    for at in range(contender.size)
                ]
            )
            for index, contender in enumerate(self.contenders)
        ]
        for group, definitions in self._definitions.items():
            for path, definition in definitions.items():
                spec[group][path] = (
                    definition if isinstance(definition, list) else definition.model_dump(exclude_none=True)
                )
        if self._settings:
            del spec[self._settings.path]  # It comes last.
            spec[self._settings.path] = self._settings.filled([it.settings for it in points if it.settings])
        # Programs that read any job's spec count on finding a sweep.
        return {
            name: it for name, it in spec.items() if name == "sweep" or name not in self._kind.foreign_fields
        }

    @cached_property
    def _places(self) -> list[tuple[Contender, int]]:
        return [(contender, position) for contender in self.contenders for position in range(contender.size)]

    def _resolve_data(self, coordinates: dict[str, Any]) -> Source:
        return self._data.resolve(coordinates, defaults=recipe_defaults(self._top.recipe, self._data.section))

    def _check_fields(self, written: Spec) -> None:
        for name in sorted(self._kind.foreign_fields):
            if getattr(written, name) != Spec.model_fields[name].default:
                raise spec_error(pointer(name), f"does not apply to kind {written.kind!r}")

    def _source(self, data: dict[str, Any]) -> type[Source]:
        name, sources = data.get("source", "csbm"), self._kind.sources
        if name not in list(sources):
            raise spec_error("/data/source", unknown(f"{self._kind.name} source", name, sources))
        return sources[name]

    def _model_template(self, entry: str | dict[str, Any], index: int) -> Template[Model]:
        at = pointer("models", index)
        raw = {"type": entry} if isinstance(entry, str) else entry
        if "type" not in raw:
            raise spec_error(f"{at}/type", "is required")
        if not (section := self._model_class(raw)):
            where = at if isinstance(entry, str) else f"{at}/type"
            raise spec_error(where, unknown(f"{self.kind} model", raw["type"], self._kind.models))
        raw = {"name": raw["type"], **raw}
        return Template(section, raw, f"models.{raw['name']}", at)

    def _model_class(self, entry: dict[str, Any]) -> type[Model] | None:
        return self._kind.model_class(entry)

    def _check_names(self) -> None:
        for index, name in enumerate(self.model_names):
            if not isinstance(name, str):
                raise spec_error(pointer("models", index, "name"), "must be text")
            if name in self.model_names[:index]:
                raise spec_error(pointer("models", index), f"two models are called {name!r}; give one a name")
        if self.baseline is not None and self.baseline not in self.model_names:
            raise spec_error("/baseline", unknown("model name", self.baseline, self.model_names))
        ranking = [name for name, metric in self.metrics.items() if metric.better]
        if self.metric is not None and self.metric not in ranking:
            raise spec_error("/metric", unknown("metric", self.metric, ranking))
        for index, output in enumerate(self.keep):
            if output not in self._kind.keeps:
                raise spec_error(pointer("keep", index), f"kind {self.kind!r} has no {output} to keep")

    def _axis(self, group: str, path: str) -> sweep.Axis:
        """Binds the path to each section that has its field."""
        at = pointer(group, path)
        templates: list[Template[Section]] = [it.template for it in self.contenders]
        if group == "sweep":
            templates.insert(0, self._data)
        elif path.startswith("data."):
            raise spec_error(at, "cannot be tuned, since all models get the same data; put it in `sweep`")
        elif path in self._top.sweep:
            raise spec_error(at, "is also in `sweep`; a path is either swept or tuned")
        templates += filter(None, [self._settings])
        wholes = set()
        for template in templates:
            if steps := template.steps_of(path):
                template.bind(group, path, steps)
                wholes.add(self._is_whole(template.section, steps))
        if not wholes:
            raise spec_error(
                at, unknown("path", path, dict.fromkeys(p for it in templates for p in it.paths()))
            )
        axis = self._expand(group, path, wholes.pop() if len(wholes) == 1 else None)
        return axis if group == "sweep" else axis.without_repeats()

    def _expand(self, group: str, path: str, whole: bool | None) -> sweep.Axis:
        definition = self._definitions[group][path]
        if group == "sweep" and self.sample:
            return sweep.sample(path, definition, whole, self.sample, self.seed)
        return sweep.expand(path, definition, whole)

    def _is_whole(self, section: type[Section], steps: Sequence[str]) -> bool | None:
        if len(steps) > 1 and not (self._settings and steps[0] == self._settings.path):
            return None
        owner = self._settings.section if self._settings and len(steps) > 1 else section
        return numeric_fields(owner).get(steps[-1], False)

    def _share_out(self, tuned: Sequence[sweep.Axis]) -> None:
        for contender in self.contenders:
            contender.choose_axes(tuned)
        for axis in tuned:
            if not any(axis in contender.axes for contender in self.contenders):
                detail = "changes no model: each either lacks this setting or overrides it"
                raise spec_error(pointer("tune", axis.path), detail)


def no_facts(name: str) -> NoReturn:
    raise dataset_error(f"no dataset is called {name!r}")


def sections_at_most(raw: object) -> float:
    """Roughly how many sections `make_plan` would validate, found without validating any.

    Fitting a twin is more work than any number of them.
    """
    try:
        spec = validate(Spec, raw)
        axes = [
            sweep.parse_definition("", it, lambda _: 1)
            for it in (*spec.tune.values(), *({} if spec.sample else spec.sweep).values())
        ]
    except SpecError:
        return 0
    if _twin_names(spec):
        return math.inf
    return (spec.sample or 1) * sweep.grid_size(axes) * (1 + len(spec.models or range(_USUAL_MODELS)))


def _twin_names(spec: Spec) -> list[str]:
    names = spec.sweep.get("data.like", [spec.data.get("like")])
    is_csbm = spec.data.get("source", "csbm") == "csbm" and isinstance(names, list)
    return list(dict.fromkeys(it for it in names if it and isinstance(it, str))) if is_csbm else []


def _with_fits(written: dict[str, Any], twins: Callable[[str], Twin]) -> dict[str, Any]:
    """The fits are always made afresh, so a submitted spec cannot bring a stale or a false one."""
    spec = validate(Spec, written)
    data = {name: value for name, value in spec.data.items() if name != "fits"}
    try:
        fits = {name: twins(name) for name in _twin_names(spec)}
    except DatasetError as error:
        at = pointer("sweep", "data.like") if "data.like" in spec.sweep else "/data/like"
        raise spec_error(at, "; ".join(fault.detail for fault in error.faults)) from None
    return {**written, "data": {**data, "fits": fits} if fits else data}


def make_plan(
    raw: object,
    limits: Limits = _DEFAULT_LIMITS,
    facts: Callable[[str], DatasetFacts] | None = None,
    speeds: Speeds = _UNMEASURED,
    twins: Callable[[str], Twin] = no_facts,
) -> tuple[Plan, list[Cost]]:
    """Validates a spec at every point, and gives its plan and one trial's cost at each point.

    `facts` describes a dataset by name, and `twins` fits a block model to one. Both may raise `DatasetError`.
    """
    written = plain_json(raw.model_dump() if isinstance(raw, Spec) else raw)
    if not isinstance(written, dict):
        raise spec_error("", "a spec must be an object")
    check_placement(written)
    draft = Plan(_with_fits(written, twins), limits)
    describe = cache(facts or no_facts)
    points, findings, fastest = [], [], speeds.best(draft.device, draft.trains)
    for index in range(draft.size):
        try:
            points.append(draft.point(index))
            candidates = draft.candidates(points[-1])
            findings.append(assessment.assess(points[-1], candidates, draft.metric, describe, limits))
            assessment.check_cost(findings[-1].cost, draft.device, fastest, limits)
        except SpecError as error:
            raise assessment.at_values(error, sweep.coordinates(draft.axes, index)) from None
    assessment.check_kept(draft.keep, draft.trials, findings, limits)
    spec = draft.filled_spec(points)
    if draft.metric is None and (metric := assessment.leading_metric(points, findings)):
        spec["metric"] = metric
    usual = speeds.usual(draft.device, draft.trains)
    return Plan.load(spec), [finding.cost.at_speed(usual) for finding in findings]
