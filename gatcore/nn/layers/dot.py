"""Scaled dot-product attention."""

import math
from typing import Unpack

from torch import Tensor

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Scores
from gatcore.nn.features import Ends, Projection, split_ends
from gatcore.nn.layer import GraphLayer, InFeatures, LayerOptions, equal_scores, split_sizes
from gatcore.nn.linear_form import LinearForm, LinearMap, equal_form


class DotAttention(GraphLayer):
    """Ψ = ⟨Q h_i, K h_j⟩ / √width, with messages V h_j."""

    not_bipartite = None

    def __init__(self, in_features: InFeatures, width: int, **options: Unpack[LayerOptions]) -> None:
        super().__init__(in_features, width, **options)
        of_sources, of_targets = split_sizes(in_features)
        self.query, self.key, self.value = (
            Projection(size, self.heads * width, bias=False) for size in (of_targets, of_sources, of_sources)
        )

    def project(self, x: Ends, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        sources, targets = split_ends(x)
        if self.uniform:
            messages = self.by_head(self.value(sources))
            return equal_scores(messages, graph), messages
        u, v, messages = map(self.by_head, (self.query(targets), self.key(sources), self.value(sources)))
        return Scores(u / math.sqrt(self.width), v), messages

    def linear_form(self) -> LinearForm:
        if self.uniform:
            return equal_form(self.value.as_map(), self.heads)
        u = LinearMap(self.query.weight / math.sqrt(self.width))
        return LinearForm(u, self.key.as_map(), self.value.as_map(), None)


LAYER = DotAttention
