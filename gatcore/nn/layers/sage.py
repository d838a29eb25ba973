"""The mean of the neighbours, beside the node itself."""

from typing import Unpack

from torch import Tensor

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Scores
from gatcore.nn.features import Ends, Projection, split_ends
from gatcore.nn.layer import GraphLayer, InFeatures, LayerOptions, equal_scores, split_sizes
from gatcore.nn.linear_form import LinearForm, equal_form


class SAGE(GraphLayer):
    """h'_i = W_own h_i + the mean of W h_j over i's neighbours (Hamilton, Ying and Leskovec 2017).

    `separate_self` is always on, so the layer adds no self-loops.
    """

    has_scores = False
    not_bipartite = None

    def __init__(self, in_features: InFeatures, width: int, **options: Unpack[LayerOptions]) -> None:
        options["separate_self"] = True
        super().__init__(in_features, width, **options)
        self.linear = Projection(split_sizes(in_features)[0], self.heads * width, bias=False)

    def project(self, x: Ends, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        messages = self.by_head(self.linear(split_ends(x)[0]))
        return equal_scores(messages, graph), messages

    def linear_form(self) -> LinearForm:
        return equal_form(self.linear.as_map(), self.heads)


LAYER = SAGE
