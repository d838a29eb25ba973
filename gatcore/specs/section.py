"""The base classes of a spec's parts."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _whole_float_to_int(value: Any) -> Any:
    # JSON and YAML writers spell a million as 1e6, which parses as a float.
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, BeforeValidator(_whole_float_to_int), Field(le=2**53)]
"""An integer field. Ranges and formulas that set one are rounded to the nearest whole number."""

Probability = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """A part of a spec at one point, after sweeps and formulas are applied.

    Strict, so that `true` is no number and `"yes"` no flag. A validator that concerns several fields
    raises `FieldError` to say which one is to blame.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def defaults_for(cls, data: "DataSpec") -> dict[str, Any]:
        """Defaults that depend on the data, and override the declared ones."""
        return {}


class FieldError(ValueError):
    def __init__(self, field: str, detail: str) -> None:
        super().__init__(detail)
        self.field = field


class DataSpec(Section):
    source: str

    @property
    def variables(self) -> dict[str, float]:
        """The numbers that formulas in other sections may name."""
        fields = self.model_dump(by_alias=True)
        return {name: value for name, value in fields.items() if type(value) in (int, float)}


class ModelOptions(Section):
    type: str
    name: Annotated[str, Field(min_length=1, max_length=100)]
