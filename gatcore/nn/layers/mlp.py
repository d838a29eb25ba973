"""The layer of a network that ignores the graph."""

from torch import Tensor

from gatcore.nn.features import Features, Projection
from gatcore.nn.resetting import Resettable


class GraphFree(Resettable):
    """A linear layer that is built and called like the graph layers."""

    def __init__(self, in_features: int, width: int, *, heads: int = 1, bias: bool = True) -> None:
        super().__init__()
        self.linear = Projection(in_features, heads * width, bias)

    def forward(self, x: Features, edge_index: object) -> Tensor:
        output: Tensor = self.linear(x)
        return output


LAYER = GraphFree
