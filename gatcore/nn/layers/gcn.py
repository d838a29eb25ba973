"""Graph convolution."""

from dataclasses import replace
from typing import Literal, Unpack

import torch
from torch import Tensor

from gatcore.kernels.neighbourhoods import Neighbourhoods, sums_by_target
from gatcore.kernels.operands import LEAST_MASS, AnyScores, ScoreForm, Scores, WeightedScores
from gatcore.kernels.operator import widen
from gatcore.nn.edge_features import edge_targets, in_graph_order
from gatcore.nn.features import Ends, Projection, split_ends
from gatcore.nn.layer import GraphLayer, InFeatures, LayerOptions, divisor, equal_scores, split_sizes
from gatcore.nn.linear_form import LinearForm, equal_form


class GCN(GraphLayer):
    """Messages W h_j, weighted by 1 / √(|N_i| |N_j|) (Kipf and Welling 2017), or by 1 / |N_i| for `mean`.

    Its `edge_attr` is a weight w_ij ≥ 0 for each edge. That multiplies the message, and |N_i| becomes the sum
    of the weights into i. A self-loop weighs 1, unless `edge_index` lists it. A node whose weights sum to 0
    gets no message and, unless the normalisation is `mean`, sends none.
    """

    has_scores = False
    weighs_edges = True

    def __init__(
        self,
        in_features: InFeatures,
        width: int,
        *,
        normalization: Literal["symmetric", "mean"] = "symmetric",
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(in_features, width, **options)
        self.symmetric = {"symmetric": True, "mean": False}[normalization]
        self.sums_to_one = not self.symmetric
        self.not_bipartite = (
            "its symmetric weights need the degrees of the sources" if self.symmetric else None
        )
        self.linear = Projection(split_sizes(in_features)[0], self.heads * width, bias=False)

    def project(self, x: Ends, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        messages = self.by_head(self.linear(split_ends(x)[0]))
        if self.symmetric:
            messages = messages / divisor(_balance(graph, messages))[:, None, None]
        return equal_scores(messages, graph), messages

    def attach(self, graph: Neighbourhoods, edge_attr: Tensor) -> Neighbourhoods:
        weights = in_graph_order(graph, edge_attr, 1, fill=None)
        degrees = sums_by_target(weights[:, 0], edge_targets(graph), graph.nodes + 1)[:-1]
        return replace(graph, features=weights, whole_sizes=degrees)

    def with_edges(self, scores: AnyScores, graph: Neighbourhoods) -> ScoreForm:
        if graph.features is None:
            return scores
        u, v, r = scores[:3]
        assert r is not None
        return WeightedScores(u, v, r, graph.features[:, 0].to(widen(v).dtype))

    def aggregate(self, x: Ends, graph: Neighbourhoods) -> Tensor:
        mean = super().aggregate(x, graph)
        return mean * _balance(graph, mean)[:, None, None] if self.symmetric else mean

    def edge_weights(self, x: Ends, graph: Neighbourhoods, sources: Tensor, targets: Tensor) -> Tensor:
        uniform = super().edge_weights(x, graph, sources, targets)
        balance = _balance(graph, uniform)[:, None]
        return uniform * balance[targets] / divisor(balance)[sources] if self.symmetric else uniform

    def linear_form(self) -> LinearForm:
        return equal_form(self.linear.as_map(), self.heads)

    def degree_balance(self, graph: Neighbourhoods) -> Tensor | None:
        return _balance(graph, self.linear.weight)[:, None] if self.symmetric else None


def _balance(graph: Neighbourhoods, like: Tensor) -> Tensor:
    """The b for which the symmetric weights are b_i / (|N_i| b_j)."""
    if graph.features is not None:
        assert graph.whole_sizes is not None
        # The root of 0 would have no finite gradient.
        is_empty = graph.whole_sizes.abs() < LEAST_MASS
        return graph.whole_sizes.masked_fill(is_empty, 1).sqrt().masked_fill(is_empty, 0).to(like.dtype)
    whole = graph.sizes if graph.whole_sizes is None else graph.whole_sizes
    sizes = whole.clamp(min=1).to(torch.promote_types(like.dtype, torch.float32))
    return sizes.sqrt().to(like.dtype)


LAYER = GCN
