"""The base class of a spec's parts, and the types that their fields share."""

from functools import cache, partial
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from gatcore import released

__getattr__ = partial(released.renamed_in, __name__)


def _whole_float_to_int(value: Any) -> Any:
    # JSON and YAML writers spell a million as 1e6, which parses as a float.
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, BeforeValidator(_whole_float_to_int), Field(le=2**53)]
"""An integer field. Ranges and formulas that set one are rounded to the nearest whole number."""

Count = Annotated[Whole, Field(ge=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]

UNSWEPT = Field(frozen=True)
"""Marks a field that says what its section is, so that no sweep may change it."""


class Section(BaseModel):
    """A part of a spec at one point, after sweeps and formulas are applied.

    Strict, so that `true` is no number and `"yes"` no flag. A validator that concerns several fields
    raises `FieldError` to say which one is to blame.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def defaults_for(cls, data: Any) -> dict[str, Any]:
        """Defaults that depend on the source, and override the declared ones."""
        return {}


class FieldError(ValueError):
    """A fault in one field of a section."""

    def __init__(self, field: str, detail: str) -> None:
        super().__init__(detail)
        self.field = field


class OnlyFor:
    """Marks a field that only these kinds of experiment may set."""

    def __init__(self, *kinds: str) -> None:
        self.kinds = kinds


S = TypeVar("S", bound=Section)


@cache
def for_kind(section: type[S], kind: str) -> type[S]:
    """The section as one kind sees it: a field that is only for others becomes a constant, its default."""
    constants: dict[str, Any] = {
        name: (ClassVar[Any], field.default)
        for name, field in section.model_fields.items()
        if any(isinstance(mark, OnlyFor) and kind not in mark.kinds for mark in field.metadata)
    }
    return create_model(section.__name__, __base__=section, __doc__=section.__doc__, **constants)
