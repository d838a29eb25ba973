"""What all graph layers share. A layer only says how it turns features into scores and messages."""

import math
import sys
from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, TypedDict, overload

import torch
from torch import Tensor, nn

from gatcore.kernels.neighbourhoods import Neighbourhoods, prepare, with_loops, without_loops
from gatcore.kernels.operands import AnyScores, ScoreForm, Scores, scores_from
from gatcore.kernels.operator import attend, widen
from gatcore.kernels.reference import operator as reference
from gatcore.nn.features import Ends, Projection, draw_dropout, split_ends
from gatcore.nn.inputs import Edges, Input, Nodes, Size, read_nodes
from gatcore.nn.linear_form import LinearForm
from gatcore.nn.resetting import Resettable

InFeatures = int | tuple[int, int]


class LayerOptions(TypedDict, total=False):
    """The keyword arguments of `GraphLayer`."""

    heads: int
    concat: bool
    attention_dropout: float
    self_loops: bool
    residual: bool
    bias: bool
    uniform: bool
    separate_self: bool


class Coefficients(NamedTuple):
    """γ, shaped (edges, heads) after any axes of a batch, with self-loops and without dropout."""

    sources: Tensor
    targets: Tensor
    gamma: Tensor

    def of_edges(self, edge_index: Tensor, repeats_differ: bool = False) -> Tensor:
        """γ in the order of `edge_index`. It is 0 on an edge that the layer does not use.

        With edge features, the `repeats_differ`: each copy of a repeated edge has a γ of its own.
        """
        keys, wanted = self.targets << 32 | self.sources, edge_index[1].long() << 32 | edge_index[0]
        places = torch.searchsorted(keys, wanted)
        found = nn.functional.pad(keys, (0, 1), value=-1)[places] == wanted
        if repeats_differ:
            ascending, order = wanted.sort(stable=True)
            earlier = torch.arange(len(order), device=order.device) - torch.searchsorted(ascending, ascending)
            last = torch.searchsorted(keys, wanted, right=True) - 1
            places = torch.minimum(places.index_add(0, order, earlier), last)
        return nn.functional.pad(self.gamma, (0, 0, 0, 1))[..., places, :] * found[:, None]


class GraphLayer(Resettable, ABC):
    """h'_i = Σ_j γ_ij m_j in each head, where γ_i is the softmax of Ψ(i, j) over N_i.

    Call it with `x` of shape (nodes, in_features), which may be sparse, and an `edge_index` of shape
    (2, edges) with the sources first, or a `Neighbourhoods`. Its time grows with the edges, and its memory
    with the nodes.

    Args:
        in_features: The columns of `x`. A pair gives those of the sources and of the targets.
        width: The outputs of each head.
        heads: How many sets of coefficients it learns.
        concat: Whether the output holds the heads side by side. If not, it is their mean.
        attention_dropout: The share of the coefficients that is dropped during training.
        self_loops: Whether each node also attends to itself, exactly once.
        residual: Whether a linear map of `x` is added to the output.
        bias: Whether a learnt constant is added to the output.
        uniform: Whether every score is 0. The layer starts from the same weights either way.
        separate_self: Whether a node's own features reach the output through a linear map of their own,
            in place of a self-loop. It turns `self_loops` off.
    """

    backend: str | None = None
    """`cpu`, `cuda` or `reference`. By default, the fused kernels of the input's device."""
    imposed: Scores | None = None
    """Scores that replace the layer's own."""
    has_scores = True
    """False where γ depends on the graph alone."""
    sums_to_one = True
    """Whether the coefficients into each node sum to 1."""
    undecayed: tuple[str, ...] = ()
    """The names of the parameters that a job's weight decay leaves alone."""
    not_bipartite: str | None = "its `project` takes one matrix of features"
    """Why the layer cannot take a pair `(x_source, x_target)`, or None if `project` takes one."""
    weighs_edges = False
    """Whether `edge_attr` holds weights, which need no `edge_dim` and must not be standardised."""

    def __init__(
        self,
        in_features: InFeatures,
        width: int,
        *,
        heads: int = 1,
        concat: bool = True,
        attention_dropout: float = 0.0,
        self_loops: bool = True,
        residual: bool = False,
        bias: bool = True,
        uniform: bool = False,
        separate_self: bool = False,
    ) -> None:
        super().__init__()
        self.in_features, self.width, self.heads, self.concat = in_features, width, heads, concat
        self.in_channels, self.out_channels = in_features, width
        if min(split_sizes(in_features)) < 0:
            raise ValueError(
                f"in_features is {in_features}, but these layers cannot infer it from their input"
            )
        self.attention_dropout, self.self_loops = attention_dropout, self_loops and not separate_self
        self.uniform, self.separate_self = uniform, separate_self
        if uniform:
            self.has_scores = False
        self.out_features = heads * width if concat else width
        self.bias = nn.Parameter(torch.zeros(self.out_features)) if bias else None
        own_features = split_sizes(in_features)[1]
        self.residual = Projection(own_features, self.out_features, bias=False) if residual else None
        if separate_self:
            self.own = Projection(own_features, self.out_features, bias=False)

    def __init_subclass__(cls, **options: Any) -> None:
        """A `project` of its own would make an inherited `linear_form` wrong."""
        super().__init_subclass__(**options)
        if "project" in vars(cls) and "linear_form" not in vars(cls):
            cls.linear_form = GraphLayer.linear_form  # type: ignore[method-assign]

    @abstractmethod
    def project(self, x: Any, graph: Neighbourhoods) -> tuple[AnyScores, Tensor]:
        """The per-node vectors that Ψ is made of, and the messages, shaped (nodes, heads, width).

        `x` is one matrix of features. If `not_bipartite` is None, it may also be a pair of them.
        """

    @overload
    def forward(
        self,
        x: Input,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: Literal[False] | None = None,
    ) -> Tensor: ...

    @overload
    def forward(
        self,
        x: Input,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        size: Size = None,
        *,
        return_attention_weights: Literal[True],
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]: ...

    def forward(
        self,
        x: Input,
        edge_index: Edges,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Tensor | tuple[Tensor, tuple[Tensor, Tensor]]:
        """The targets' new features, shaped (nodes, out_features) after any axes of a batch.

        Args:
            x: The features, or a batch of them, or for a bipartite graph the pair `(x_source, x_target)`.
            edge_index: The graph, which all the members of a batch share.
            edge_attr: A row for each column of `edge_index`, or of the one that it was prepared from. It
                holds features for a layer with `edge_dim`, and weights for `GCN`.
            size: The numbers of sources and of targets. It is needed only where `x_target` is None.
            return_attention_weights: Whether to return `(output, (edge_index, γ))`. The edges keep their
                order, and the self-loops follow them.
        """
        nodes, graph = self._read(x, edge_index, edge_attr, size)
        by_head = self.aggregate(nodes.x, graph)
        total = by_head.flatten(1) if self.concat or self.heads == 1 else by_head.mean(1)
        output = nodes.unstack(self.add_own_terms(total, nodes.x))
        if not return_attention_weights:
            return output
        coefficients = self._coefficients(nodes, graph)
        if isinstance(edge_index, Neighbourhoods):
            edge_index = torch.stack(edge_index.edges())
        elif self.self_loops:
            edge_index = with_loops(edge_index, nodes.shape)
        return output, (edge_index, coefficients.of_edges(edge_index, graph.features is not None))

    def aggregate(self, x: Ends, graph: Neighbourhoods) -> Tensor:
        dropout = draw_dropout(self.attention_dropout * self.training)
        return attend(graph, *self._project(x, graph), dropout, self.backend)

    def coefficients(self, x: Input, edge_index: Edges, edge_attr: Tensor | None = None) -> Coefficients:
        """Each edge's source, target and γ in every head, with self-loops and without dropout.

        The edges are sorted by target. γ carries a gradient, unless autograd is off.
        """
        nodes, graph = self._read(x, edge_index, edge_attr, None)
        found = self._coefficients(nodes, graph)
        if isinstance(edge_index, Neighbourhoods) and edge_index.self_loops != graph.self_loops:
            # Results line up with the edges of the graph that was given, so its unused loops get 0.
            edges = edge_index.edges()
            return Coefficients(*edges, found.of_edges(torch.stack(edges), graph.features is not None))
        return found

    def edge_weights(self, x: Ends, graph: Neighbourhoods, sources: Tensor, targets: Tensor) -> Tensor:
        """γ on the graph's edges. A layer whose `aggregate` rescales them must do the same here."""
        scores, messages = self._project(x, graph)
        wide = scores_from(*(widen(part) for part in scores if part is not None))
        return reference.coefficients(wide, sources, targets, graph.nodes).to(messages.dtype)

    def attach(self, graph: Neighbourhoods, edge_attr: Tensor) -> Neighbourhoods:
        """The graph with these `features` on its edges, and with whatever the layer gives its loops."""
        raise ValueError(f"{type(self).__name__} takes no edge weights or edge features")

    def with_edges(self, scores: AnyScores, graph: Neighbourhoods) -> ScoreForm:
        """The nodes' scores, and what any `features` of the graph's edges add to them."""
        return scores

    def linear_form(self) -> LinearForm | None:
        """`project` as linear maps, if it is no more than that. Residual networks then train faster."""
        return None

    def degree_balance(self, graph: Neighbourhoods) -> Tensor | None:
        """A column b, if the layer multiplies each γ_ij by b_i / b_j."""
        return None

    def learnt_values(self) -> dict[str, float]:
        """Numbers that a job should report as metrics."""
        return {}

    def by_head(self, columns: Tensor) -> Tensor:
        return torch.unflatten(columns, 1, (self.heads, -1))

    def named_modules(self, *arguments: Any, **options: Any) -> Any:
        """PyTorch Geometric may be imported after the layer is built, so its witness joins when sought."""
        if "torch_geometric" in sys.modules and "witness" not in self._modules:
            from gatcore.nn.explaining import Witness

            self.witness = Witness(self)
        return super().named_modules(*arguments, **options)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.width}, heads={self.heads}"

    def _read(
        self, x: Input, edges: Edges, edge_attr: Tensor | None, size: Size
    ) -> tuple[Nodes, Neighbourhoods]:
        if self.not_bipartite and isinstance(x, (tuple, list)):
            raise ValueError(
                f"{type(self).__name__} cannot take bipartite input, because {self.not_bipartite}"
            )
        nodes = read_nodes(x, edges, size, split_sizes(self.in_features)[1])
        if self.separate_self and isinstance(edges, Neighbourhoods):
            edges = without_loops(edges)
        graph = prepare(edges, nodes.shape, self.self_loops, nodes.copies)
        return nodes, graph if edge_attr is None else self.attach(graph, edge_attr)

    def _project(self, x: Ends, graph: Neighbourhoods) -> tuple[ScoreForm, Tensor]:
        """Makes `uniform` hold for a subclass that knows nothing of it."""
        scores, messages = self.project(x, graph)
        scores = equal_scores(messages, graph) if self.uniform else self.imposed or scores
        return self.with_edges(scores, graph), messages

    def add_own_terms(self, total: Tensor, x: Ends) -> Tensor:
        output, targets = total, split_ends(x)[1]
        if self.separate_self:
            output = output + self.own(targets)
        if self.residual is not None:
            output = output + self.residual(targets)
        if self.bias is not None:
            return output + self.bias
        # The operator's backward pass reads its output, so the caller must not be able to change that.
        return output.clone() if output is total and output.requires_grad else output

    def _coefficients(self, nodes: Nodes, graph: Neighbourhoods) -> Coefficients:
        sources, targets = graph.edges()
        gamma = nodes.unstack(self.edge_weights(nodes.x, graph, sources, targets))
        return Coefficients(sources[: gamma.shape[-2]], targets[: gamma.shape[-2]], gamma)


def split_sizes(in_features: InFeatures) -> tuple[int, int]:
    """The number of the sources' features, and of the targets'."""
    return (in_features[0], in_features[1]) if isinstance(in_features, (tuple, list)) else (in_features,) * 2


def divisor(balance: Tensor) -> Tensor:
    """A `degree_balance` to divide by, so that a source whose balance is 0 sends nothing."""
    return balance.masked_fill(balance == 0, torch.inf)


def glorot(*shape: int) -> nn.Parameter:
    """New weights. Their last two axes are a linear map's; any before them count separate maps."""
    bound = math.sqrt(6 / (shape[-2] + shape[-1]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def equal_scores(messages: Tensor, graph: Neighbourhoods | None = None) -> Scores:
    """The scores under which attention is uniform. Give the `graph` if it may be bipartite."""
    sources, heads = messages.shape[:2]
    targets = sources if graph is None else graph.nodes
    # With an r, the kernels score all heads at once.
    return Scores(*(messages.new_zeros(*rows, heads, 1) for rows in ((targets,), (sources,), ())))
