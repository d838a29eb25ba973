"""Dynamic attention."""

from typing import Unpack

from torch import Tensor

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import AnyScores, Scores
from gatcore.nn.edge_features import EdgeScoringLayer, Fill
from gatcore.nn.features import Ends, Projection, split_ends
from gatcore.nn.layer import InFeatures, LayerOptions, equal_scores, glorot, split_sizes
from gatcore.nn.linear_form import LinearForm, equal_form


class GATv2(EdgeScoringLayer):
    """Ψ = a · LeakyReLU(W_t h_i + W_s h_j), with messages W_s h_j (Brody, Alon and Yahav 2022).

    `share_weights` makes W_t and W_s one map. With `bias`, each of them has its own too.
    With `edge_dim`, the score gains W_e e_ij inside the LeakyReLU. `fill_value` is as for `GAT`.
    """

    not_bipartite = None

    def __init__(
        self,
        in_features: InFeatures,
        width: int,
        *,
        share_weights: bool = False,
        edge_dim: int | None = None,
        fill_value: Fill = "mean",
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(in_features, width, **options)
        columns, bias = self.heads * width, self.bias is not None
        of_sources, of_targets = split_sizes(in_features)
        if share_weights and of_sources != of_targets:
            raise ValueError(f"share_weights needs as many features at both ends, not {in_features}")
        self.source = Projection(of_sources, columns, bias)
        self.target = None if share_weights else Projection(of_targets, columns, bias)
        self.a = glorot(self.heads, width)
        if share_weights:
            # The sign of a now says whether like attends to like or avoids it. From mixed signs, training
            # often settles on avoidance, a poor local optimum.
            self.a.detach().abs_()
        self.add_edge_map(edge_dim, fill_value)

    def project(self, x: Ends, graph: Neighbourhoods) -> tuple[AnyScores, Tensor]:
        sources, targets = split_ends(x)
        v = self.by_head(self.source(sources))
        if self.uniform:
            return equal_scores(v, graph), v
        linear = self.source if self.target is None else self.target
        u = v if targets is sources and self.target is None else self.by_head(linear(targets))
        return Scores(u, v, self.a), v

    def linear_form(self) -> LinearForm | None:
        v = self.source.as_map()
        if self.uniform:
            return equal_form(v, self.heads)
        return LinearForm(v if self.target is None else self.target.as_map(), v, v, self.a)

    def hold_score(self, direction: float, table: Tensor) -> Tensor:
        """Sets each head's first units to `table` · [z_i, z_j], with z = `direction` · Σ x. Returns r."""
        assert self.target is not None
        # The first source unit is z itself, so it also serves as the message.
        for linear, column in zip((self.target, self.source), table.T, strict=True):
            linear.weight.view(self.heads, self.width, -1)[:, : len(table)] = column[:, None] * direction
        if self.edge_dim is not None:
            self.edge_map()[:, : len(table)] = 0
        return self.a


LAYER = GATv2
