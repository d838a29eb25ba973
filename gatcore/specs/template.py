"""A section as the user wrote it, from which each point's validated section is made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar, cast

from gatcore.errors import Fault, SpecError, pointer, spec_error
from gatcore.specs import formulas
from gatcore.specs.section import DataSpec, Section
from gatcore.specs.validation import fields_of, validate

S = TypeVar("S", bound=Section, covariant=True)


@cache
def numeric_fields(section: type[Section]) -> dict[str, bool]:
    """The fields in which text is a formula, and whether each holds a whole number."""
    fields = {}
    for name, schema in section.model_json_schema()["properties"].items():
        types = {option.get("type") for option in schema.get("anyOf", [schema])}
        if types & {"number", "integer"} and "string" not in types:
            fields[name] = "number" not in types
    return fields


@dataclass(frozen=True)
class Template(Generic[S]):
    section: type[S]
    raw: dict[str, Any]
    path: str
    """How a sweep names this section, such as `models.mlp_gat`."""
    at: str
    """The pointer to this section."""

    def resolve(self, coordinates: Mapping[str, Any], data: DataSpec | None) -> S:
        """The section at a point. Formulas read the `data`, or in the data's own section each other."""
        swept = self._swept(coordinates)
        values = {**(self.section.defaults_for(data) if data else {}), **self.raw, **swept}
        try:
            lookup = formulas.lookup_in(data.variables) if data else None
            _Evaluation(self, values, lookup).replace_formulas()
            return validate(self.section, values, self.at)
        except SpecError as error:
            raise SpecError(self._blame(fault, swept) for fault in error.faults) from None

    def filled(self, resolved: Sequence[Section], coordinates: Mapping[str, Any]) -> dict[str, Any]:
        """The section as written, with each default that is the same at all the resolved points."""
        swept = self._swept(coordinates)
        first, *others = (section.model_dump(mode="json", by_alias=True) for section in resolved)
        filled = {}
        for name, value in first.items():
            written = self.raw.get(name)
            if name in swept:
                continue
            if isinstance(written, str):
                filled[name] = written
            elif (value is not None or name in self.raw) and all(other[name] == value for other in others):
                filled[name] = value
        return filled

    def _swept(self, coordinates: Mapping[str, Any]) -> dict[str, Any]:
        paths = ((*path.rpartition("."), value) for path, value in coordinates.items())
        return {name: value for section, _, name, value in paths if section == self.path}

    def _blame(self, fault: Fault, swept: Mapping[str, Any]) -> Fault:
        for name, value in swept.items():
            if (fault.pointer + "/").startswith(f"{self.at}{pointer(name)}/"):
                return Fault(
                    pointer("sweep", f"{self.path}.{name}"), f"{name} = {value!r:.60}: {fault.detail}"
                )
        return fault


class _Evaluation:
    """Replaces one section's formulas by their values, in whatever order they need each other."""

    def __init__(self, template: Template[Section], values: dict[str, Any], lookup: formulas.Lookup | None):
        self.template = template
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
        if isinstance(self.values.get(name), str):
            self._evaluate(name)
        value = self.values[name] if name in self.values else self._default(name)
        if not isinstance(value, int | float):
            raise formulas.FormulaError(f"{name} is given no number in this spec")
        return value

    def _default(self, name: str) -> Any:
        field = fields_of(self.template.section)[name]
        if field.default_factory_takes_validated_data:
            return cast(Callable[[object], Any], field.default_factory)(self)
        return field.default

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
