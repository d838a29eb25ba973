"""The graph layers. In every formula, node i is the target and j the source."""

import math
from typing import Literal, Unpack

import torch
from torch import Tensor, nn

from gatcore.nn.features import Features, Projection
from gatcore.nn.interface import Scores
from gatcore.nn.layer import Coefficients, GraphLayer, LayerOptions
from gatcore.nn.neighbourhoods import Neighbourhoods, prepare
from gatcore.nn.operator import attend


def _glorot(*shape: int) -> nn.Parameter:
    """Its last two axes are a linear map's; any before them count separate maps."""
    bound = math.sqrt(6 / (shape[-2] + shape[-1]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def _equal_scores(messages: Tensor) -> Scores:
    zeros = messages.new_zeros(*messages.shape[:2], 1)
    return Scores(zeros, zeros)


class GCN(GraphLayer):
    """Messages W h_j, weighted by 1 / √(|N_i| |N_j|) (Kipf and Welling 2017), or by 1 / |N_i| for `mean`."""

    def __init__(
        self,
        in_features: int,
        width: int,
        *,
        normalization: Literal["symmetric", "mean"] = "symmetric",
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(in_features, width, **options)
        self.symmetric = {"symmetric": True, "mean": False}[normalization]
        self.linear = Projection(in_features, self.heads * width, bias=False)

    def project(self, x: Features, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        messages = self.by_head(self.linear(x))
        return _equal_scores(messages), messages / self._balance(graph)[:, None, None]

    def aggregate(self, x: Features, graph: Neighbourhoods) -> Tensor:
        return super().aggregate(x, graph) * self._balance(graph)[:, None, None]

    def coefficients(self, x: Features, edge_index: Tensor | Neighbourhoods) -> Coefficients:
        graph = prepare(edge_index, x.shape[0], self.self_loops)
        sources, targets, uniform = super().coefficients(x, graph)
        balance = self._balance(graph)[:, None]
        return Coefficients(sources, targets, uniform * balance[targets] / balance[sources])

    def _balance(self, graph: Neighbourhoods) -> Tensor:
        """The b for which the weights are b_i / (|N_i| b_j)."""
        return graph.sizes.clamp(min=1).to(self.linear.weight.dtype) ** (0.5 if self.symmetric else 0)


class GAT(GraphLayer):
    """Ψ = LeakyReLU(a_t · W h_i + a_s · W h_j), with messages W h_j (Veličković et al. 2018).

    Its attention is static: every target ranks the sources by a_s · W h_j.
    """

    def __init__(self, in_features: int, width: int, **options: Unpack[LayerOptions]) -> None:
        super().__init__(in_features, width, **options)
        self.linear = Projection(in_features, self.heads * width, bias=False)
        self.a_target = _glorot(self.heads, width)
        self.a_source = _glorot(self.heads, width)

    def project(self, x: Features, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        messages = self.linear(x)
        # One matrix product for all heads is several times as fast as multiplying and then summing.
        own_head = torch.eye(self.heads, dtype=messages.dtype, device=messages.device)[:, :, None]
        u, v = (self.by_head(messages @ (own_head * a).flatten(1).T) for a in (self.a_target, self.a_source))
        return Scores(u, v, u.new_ones(self.heads, 1)), self.by_head(messages)


class GATv2(GraphLayer):
    """Ψ = a · LeakyReLU(W_t h_i + W_s h_j), with messages W_s h_j (Brody, Alon and Yahav 2022).

    `share_weights` makes W_t and W_s one map. With `bias`, each of them has its own too.
    """

    def __init__(
        self, in_features: int, width: int, *, share_weights: bool = False, **options: Unpack[LayerOptions]
    ) -> None:
        super().__init__(in_features, width, **options)
        columns, bias = self.heads * width, self.bias is not None
        self.source = Projection(in_features, columns, bias)
        self.target = None if share_weights else Projection(in_features, columns, bias)
        self.a = _glorot(self.heads, width)
        if share_weights:
            # The sign of a now says whether like attends to like or avoids it. From mixed signs, training
            # often settles on avoidance, a poor local optimum.
            self.a.detach().abs_()

    def project(self, x: Features, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        v = self.by_head(self.source(x))
        u = v if self.target is None else self.by_head(self.target(x))
        return Scores(u, v, self.a), v


class MLPGAT(GraphLayer):
    """Ψ = r · LeakyReLU(S_t W h_i + S_s W h_j + b), with messages W h_j (Fountoulakis et al. 2023).

    The score is a two-layer perceptron of `score_width` hidden units in each head.
    """

    def __init__(
        self, in_features: int, width: int, *, score_width: int = 8, **options: Unpack[LayerOptions]
    ) -> None:
        super().__init__(in_features, width, **options)
        self.linear = Projection(in_features, self.heads * width, bias=False)
        self.s_target = _glorot(self.heads, score_width, width)
        self.s_source = _glorot(self.heads, score_width, width)
        self.b = nn.Parameter(torch.zeros(self.heads, score_width))
        self.r = _glorot(self.heads, score_width)

    def project(self, x: Features, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        messages = self.by_head(self.linear(x))
        u, v = (torch.einsum("nhc,hkc->nhk", messages, s) for s in (self.s_target, self.s_source))
        return Scores(u + self.b, v, self.r), messages


class DotAttention(GraphLayer):
    """Ψ = ⟨Q h_i, K h_j⟩ / √width, with messages V h_j."""

    def __init__(self, in_features: int, width: int, **options: Unpack[LayerOptions]) -> None:
        super().__init__(in_features, width, **options)
        self.query, self.key, self.value = (
            Projection(in_features, self.heads * width, bias=False) for _ in range(3)
        )

    def project(self, x: Features, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        u, v, messages = (self.by_head(linear(x)) for linear in (self.query, self.key, self.value))
        return Scores(u / math.sqrt(self.width), v), messages


class LCAT(GraphLayer):
    """λ₁ times `base`'s score of g_i = (h_i + λ₂ Σ neighbours' h) / (1 + λ₂ deg i) (Javaloy et al. 2023).

    Messages stay unsmoothed. Both λ are learnt in [0, 1] and start at ½; λ₁ = 0 is the mean `GCN`.
    """

    def __init__(
        self,
        in_features: int,
        width: int,
        *,
        base: Literal["gat", "gatv2"] = "gat",
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(in_features, width, **options)
        layers: dict[str, type[GraphLayer]] = {"gat": GAT, "gatv2": GATv2}
        self.base = layers[base](in_features, width, heads=self.heads, bias=False)
        self.lambda_logits = nn.Parameter(torch.zeros(2))

    @property
    def lambdas(self) -> Tensor:
        # The gain lets λ cross its range in a hundred or so steps of Adam at the usual rates.
        return torch.sigmoid(10 * self.lambda_logits)

    def project(self, x: Features, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        (u, v, r), messages = self.base.project(x, graph)
        assert r is not None
        sharpness, smoothing = self.lambdas
        # u and v are linear in h, so smoothing them equals smoothing h, and they are far narrower.
        own = torch.stack([u, v], dim=1).reshape(len(u), 1, -1)
        sizes, loops = graph.sizes[:, None, None], int(graph.self_loops)
        neighbours = attend(graph, _equal_scores(own), own, backend=self.backend) * sizes - loops * own
        smooth = (own + smoothing * neighbours) / (1 + smoothing * (sizes - loops))
        u, v = smooth.reshape(len(u), 2, *u.shape[1:]).unbind(1)
        return Scores(u, v, sharpness * r), messages
