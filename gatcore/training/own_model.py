"""The type `layer`: a network around a layer that is not gatlab's own. A spec only names that layer."""

import json
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from gatcore.cost import Cost
from gatcore.errors import SpecError
from gatcore.model import Point
from gatcore.sources.source import Size
from gatcore.specs.section import FieldError
from gatcore.specs.validation import unknown, validate
from gatcore.training.model import ReadsEdges
from gatcore.training.pyg import PYG_LAYERS

MAX_ARGUMENT_CHARACTERS = 4000


class OwnModel(ReadsEdges):
    """Your own layer, or one of PyTorch Geometric's, in the same network as the built-in ones."""

    layer: Annotated[
        str,
        Field(min_length=1, max_length=100, description="Its name, such as my_conv or pyg.TransformerConv"),
    ]
    arguments: Annotated[dict[str, Any], Field(description="Keyword arguments of the layer's class")] = {}

    # Whether it has a bias is the layer's own business, so here this is no option.
    bias: ClassVar[bool] = True  # type: ignore[misc]
    cost_is_known = False
    reads_graph = True

    @model_validator(mode="after")
    def _has_allowed_arguments(self) -> Self:
        if len(json.dumps(self.arguments)) > MAX_ARGUMENT_CHARACTERS:
            raise FieldError("arguments", f"must take at most {MAX_ARGUMENT_CHARACTERS} characters of JSON")
        for name in self.arguments:
            if not name.isidentifier():
                raise FieldError("arguments", f"{name!r:.60} cannot be the name of a Python argument")
        if self.layer.startswith("pyg."):
            if self.layer not in PYG_LAYERS:
                raise FieldError("layer", unknown("layer", self.layer, PYG_LAYERS))
            try:
                validate(PYG_LAYERS[self.layer], self.arguments)
            except SpecError as error:
                faults = (f"{at.removeprefix('/')}: {detail}" for at, detail in error.faults)
                raise FieldError("arguments", "; ".join(faults)) from None
            if self.edge_features and not PYG_LAYERS[self.layer].has_edge_dim:
                able = ", ".join(name for name, it in PYG_LAYERS.items() if it.has_edge_dim)
                raise FieldError("edge_features", f"does not apply to {self.layer}, only to {able}")
        return self

    def required_layer(self) -> str:
        return self.layer

    def estimate_cost(self, point: Point, size: Size) -> Cost:
        """A guess: that of `gcn` on dense features."""
        return super().estimate_cost(point, size._replace(feature_values=size.nodes * size.features))
