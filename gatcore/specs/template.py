"""A section as the user wrote it, from which each point's validated section is made."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar, cast, get_origin

from gatcore.errors import Fault, SpecError, pointer, spec_error
from gatcore.specs import formulas
from gatcore.specs.section import Section
from gatcore.specs.validation import fields_of, validate

S = TypeVar("S", bound=Section, covariant=True)
Steps = tuple[str, ...]
"""A field's name, followed by a key if the field holds an object."""


@cache
def numeric_fields(section: type[Section]) -> dict[str, bool]:
    """The fields in which text is a formula, and whether each holds a whole number."""
    fields = {}
    for name, schema in section.model_json_schema()["properties"].items():
        types = {option.get("type") for option in schema.get("anyOf", [schema])}
        if types & {"number", "integer"} and "string" not in types:
            fields[name] = "number" not in types
    return fields


def sweepable_fields(section: type[Section]) -> list[str]:
    return [name for name, about in fields_of(section).items() if not about.frozen]


@dataclass
class Template(Generic[S]):
    section: type[S]
    raw: dict[str, Any]
    path: str
    """How an axis names this section, such as `models.mlp_gat`."""
    at: str
    """The pointer to this section."""
    wildcard: str | None = None
    """How an axis names it together with others. An axis with its own `path` wins over that."""
    bound: dict[Steps, tuple[str, str]] = field(default_factory=dict)
    """The fields that axes set. Each has its axis: `sweep` or `tune`, and the path."""
    _resolved: dict[str, S] = field(default_factory=dict, compare=False, repr=False)
    """Most sections are the same at most points. The key is all that went into one."""

    def paths(self) -> list[str]:
        prefixes = filter(None, [self.path, self.wildcard])
        return [f"{prefix}.{name}" for prefix in prefixes for name in sweepable_fields(self.section)]

    def steps_of(self, path: str) -> Steps | None:
        """The field of this section that an axis names, if there is one."""
        for prefix in filter(None, [self.path, self.wildcard]):
            name, *keys = path.removeprefix(f"{prefix}.").split(".")
            if path.startswith(f"{prefix}.") and name in sweepable_fields(self.section):
                holds_object = get_origin(fields_of(self.section)[name].annotation) is dict
                if len(keys) <= holds_object:
                    return name, *keys
        return None

    def bind(self, group: str, path: str, steps: Steps) -> None:
        if steps not in self.bound or path.startswith(f"{self.path}."):
            self.bound[steps] = group, path

    def resolve(
        self,
        coordinates: Mapping[str, Any],
        variables: dict[str, float] | None = None,
        defaults: Mapping[str, Any] = {},
    ) -> S:
        """The section at a point. Formulas read the `variables`, or without them the section's own fields."""
        values = {**defaults, **self.raw}
        given = {steps: coordinates[path] for steps, (_, path) in self.bound.items() if path in coordinates}
        for (name, *keys), value in sorted(given.items(), key=lambda item: len(item[0])):
            if not keys:
                values[name] = value
            elif isinstance(values.setdefault(name, {}), dict):
                values[name] = {**values[name], keys[0]: value}
        try:
            key = repr((given, defaults, [(variables or {}).get(name) for name in self._names_read(values)]))
            if key in self._resolved:
                return self._resolved[key]
            lookup = None if variables is None else formulas.lookup_in(variables)
            _Evaluation(self, values, lookup).replace_formulas()
            return self._resolved.setdefault(key, validate(self.section, values, self.at))
        except SpecError as error:
            raise self.blame_axes(error, coordinates) from None

    def evaluate(self, formula: str, defaults: Mapping[str, Any], varying: Container[str]) -> float:
        """A formula of the fields that are the same at every point. `varying` has the axes' paths."""
        swept = {name for name in fields_of(self.section) if f"{self.path}.{name}" in varying}
        evaluation = _Evaluation(self, {**defaults, **self.raw}, None, swept)
        return float(formulas.evaluate(formula, evaluation.get))

    def _names_read(self, values: Mapping[str, Any]) -> list[str]:
        numeric = numeric_fields(self.section)
        texts = (it for name, it in values.items() if isinstance(it, str) and name in numeric)
        return [name for text in texts for name in formulas.names_in(text)]

    def blame_axes(self, error: SpecError, coordinates: Mapping[str, Any]) -> SpecError:
        """Moves each fault in a field that an axis set to that axis."""

        def blame(fault: Fault) -> Fault:
            for steps, (group, path) in self.bound.items():
                if path in coordinates and f"{fault.pointer}/".startswith(f"{self.at}{pointer(*steps)}/"):
                    value = f"{steps[-1]} = {coordinates[path]!r:.60}"
                    return Fault(pointer(group, path), f"{value}: {fault.detail}")
            return fault

        return SpecError(map(blame, error.faults))

    def filled(self, resolved: Sequence[Section]) -> dict[str, Any]:
        """The section as written, with each default that is the same wherever it was resolved."""
        distinct = {id(section): section for section in resolved}.values()
        first, *others = (section.model_dump(mode="json", by_alias=True) for section in distinct)
        has_bound_keys = {steps[0] for steps in self.bound if len(steps) > 1}
        filled = {}
        for name, value in first.items():
            written = self.raw.get(name)
            if (name,) in self.bound:
                continue
            if isinstance(written, str) or (written and name in has_bound_keys):
                filled[name] = written
            elif name in has_bound_keys:
                continue
            elif (value not in (None, {}) or name in self.raw) and all(it[name] == value for it in others):
                filled[name] = value
        return filled


class _Evaluation:
    """Replaces one section's formulas by their values, in whatever order they need each other."""

    def __init__(
        self,
        template: Template[Section],
        values: dict[str, Any],
        lookup: formulas.Lookup | None,
        swept: Container[str] = (),
    ):
        self.template, self.swept = template, swept
        self.values = values
        self.lookup = lookup or self.get
        self.numeric = numeric_fields(template.section)
        self.waiting: list[str] = []

    def replace_formulas(self) -> None:
        for name in self.numeric:
            if isinstance(self.values.get(name), str):
                self._evaluate(name)

    def get(self, name: str, _missing: object = None) -> Any:
        """A field's number. Shaped like `dict.get`, so that a computed default can read it too."""
        if name not in self.numeric:
            raise formulas.unknown_name(name, list(self.numeric))
        if name in self.swept:
            raise formulas.FormulaError(f"{name} is swept, so the end of a range cannot depend on it")
        if isinstance(self.values.get(name), str):
            self._evaluate(name)
        value = self.values[name] if name in self.values else self._default(name)
        if not isinstance(value, int | float):
            raise formulas.FormulaError(f"{name} is given no number in this spec")
        return value

    def _default(self, name: str) -> Any:
        about = fields_of(self.template.section)[name]
        if about.default_factory_takes_validated_data:
            return cast(Callable[[object], Any], about.default_factory)(self)
        return about.default

    def _evaluate(self, name: str) -> None:
        at = self.template.at + pointer(name)
        if name in self.waiting:
            cycle = " → ".join([*self.waiting[self.waiting.index(name) :], name])
            raise spec_error(at, f"the formulas form a cycle: {cycle}")
        self.waiting.append(name)
        try:
            value = float(formulas.evaluate(self.values[name], self.lookup))
        except SpecError:
            raise
        except ValueError as error:
            raise spec_error(at, str(error)) from None
        self.values[name] = round(value) if self.numeric[name] else value
        self.waiting.pop()
