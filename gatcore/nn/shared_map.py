"""The part that GAT and MLPGAT have in common."""

from typing import Unpack

from torch import Tensor

from gatcore.nn.features import Ends, Projection, split_ends
from gatcore.nn.layer import GraphLayer, InFeatures, LayerOptions, split_sizes


class SharedMapLayer(GraphLayer):
    """One map W serves both ends of an edge. If `in_features` is a pair, the targets get their own."""

    not_bipartite = None

    def __init__(self, in_features: InFeatures, width: int, **options: Unpack[LayerOptions]) -> None:
        super().__init__(in_features, width, **options)
        of_sources, of_targets = split_sizes(in_features)
        self.linear = Projection(of_sources, self.heads * width, bias=False)
        if isinstance(in_features, (tuple, list)):
            self.target_linear = Projection(of_targets, self.heads * width, bias=False)

    def map_sources(self, x: Ends) -> Tensor:
        mapped: Tensor = self.linear(split_ends(x)[0])
        return mapped

    def map_targets(self, x: Ends, mapped_sources: Tensor) -> Tensor:
        sources, targets = split_ends(x)
        linear = getattr(self, "target_linear", self.linear)
        return mapped_sources if targets is sources and linear is self.linear else linear(targets)
