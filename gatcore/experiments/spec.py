"""The top level of a spec. Its sections are validated point by point, as sweeps and formulas fill them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gatcore.results.records import KeptKind
from gatcore.specs.section import Section, Whole
from gatcore.training.recipes import RecipeName

MAX_MODELS = 32

Effort = Literal["quick", "standard", "thorough"]


class Spec(Section):
    """One experiment: the data, the models, and what to sweep."""

    kind: Annotated[
        Literal["ansatz", "train", "threshold", "diagnose"],
        Field(
            description="Fixed or learnt weights, the signal that a model needs, or whether attention helps"
        ),
    ] = "ansatz"
    name: Annotated[str | None, Field(max_length=1000, description="Free text, to find the job again")] = None
    tags: Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(max_length=50)] = []
    data: dict[str, Any]
    models: Annotated[list[str | dict[str, Any]] | None, Field(min_length=1, max_length=MAX_MODELS)] = None
    sweep: Annotated[dict[str, Any], Field(description="A list or range for each dotted path")] = {}
    sample: Annotated[
        Whole | None, Field(ge=1, description="So many random points of the sweep, in place of its grid")
    ] = None
    tune: Annotated[
        dict[str, Any],
        Field(description="Like `sweep`, but each model keeps its best values on validation nodes"),
    ] = {}
    recipe: Annotated[RecipeName, Field(description="For `train`, a set of defaults")] = "citation"
    effort: Annotated[Effort, Field(description="For `diagnose`, how widely to search")] = "standard"
    training: dict[str, Any] | None = None
    threshold: dict[str, Any] | None = None
    baseline: Annotated[str | None, Field(description="The model that the others are compared with")] = None
    metric: Annotated[str | None, Field(description="The metric that tables and figures lead with")] = None
    trials: Annotated[Whole, Field(ge=1, description="Seeded draws at each point")] = 10
    seed: Annotated[Whole, Field(ge=0)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    keep: Annotated[list[KeptKind], Field(max_length=3, description="Extra outputs to store")] = []
    reuse: Annotated[bool, Field(description="Take over the trials that earlier jobs have computed")] = True
