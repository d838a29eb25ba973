"""A user's own module, in the place of a graph layer."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.nn.edge_features import if_given, in_graph_order
from gatcore.nn.features import Features, SparseFeatures
from gatcore.nn.inputs import Edges
from gatcore.nn.layer import Coefficients

LayerClass = Callable[..., nn.Module]
"""Called as `Layer(in_features, out_features, **arguments)`."""


class OwnLayer(nn.Module):
    """Is built and called like the graph layers, and gives its `module` dense features and an `edge_index`.

    The module gets copies, so whatever it changes in place reaches no other part of the network. Any
    `edge_attr` is its third argument, and a class that has an argument `edge_dim` is told the columns.
    """

    def __init__(
        self,
        name: str,
        layer_class: LayerClass,
        in_features: int,
        width: int,
        *,
        heads: int = 1,
        arguments: Mapping[str, Any] = {},
        edge_dim: int | None = None,
    ) -> None:
        super().__init__()
        if edge_dim is not None and "edge_dim" in inspect.signature(layer_class).parameters:
            arguments = {"edge_dim": edge_dim, **arguments}
        self.out_features = heads * width
        written = [in_features, self.out_features, *(f"{key}={value!r}" for key, value in arguments.items())]
        self._title = f"the layer {name}({', '.join(map(str, written))})"
        with self._named_in_errors():
            self.module = layer_class(in_features, self.out_features, **copy.deepcopy(arguments))
        if not isinstance(self.module, nn.Module):
            raise TypeError(f"{self._title} must be a torch.nn.Module, not {type(self.module).__name__}")
        self.undecayed = tuple(getattr(self.module, "undecayed", ()))

    def attach(self, graph: Neighbourhoods, edge_attr: Tensor) -> Neighbourhoods:
        return replace(graph, features=in_graph_order(graph, edge_attr, None, "mean"))

    def forward(self, x: Features, edge_index: Edges, edge_attr: Tensor | None = None) -> Tensor:
        with self._named_in_errors():
            output = self.module(*self._lend(x, edge_index, edge_attr))
        wanted = x.shape[0], self.out_features
        if not isinstance(output, Tensor) or output.shape != wanted:
            found = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise ValueError(
                f"{self._title} must return a tensor of shape (nodes, out_features) = {wanted}, not {found}. "
                "If it has several heads, they must share those columns."
            )
        return output

    def coefficients(
        self, x: Features, edge_index: Edges, edge_attr: Tensor | None = None
    ) -> Coefficients | None:
        """On whichever edges the module used, in its order. None if it has no way to give them."""
        found: Any
        with self._named_in_errors():
            if callable(method := getattr(self.module, "coefficients", None)):
                found = method(*self._lend(x, edge_index, edge_attr))
            elif "return_attention_weights" in inspect.signature(self.module.forward).parameters:
                found = self.module(*self._lend(x, edge_index, edge_attr), return_attention_weights=True)
            else:
                return None
        match found:
            case (_, (Tensor(shape=(2, _)) as edges, Tensor() as gamma)):
                found = *edges, gamma
        match found:
            case (Tensor(ndim=1) as sources, Tensor(ndim=1) as targets, Tensor(ndim=1 | 2) as gamma):
                ends = torch.cat([sources, targets])
                if len(sources) == len(targets) == len(gamma) and ((ends >= 0) & (ends < x.shape[0])).all():
                    by_head = gamma[:, None] if gamma.ndim == 1 else gamma
                    return Coefficients(sources.long(), targets.long(), by_head.float())
        raise ValueError(
            f"{self._title} must give its attention as (output, (edge_index, gamma)) from `forward`, or as "
            "(sources, targets, gamma) from `coefficients`, with one row of gamma for each edge, "
            "and only the graph's own nodes"
        )

    def _lend(self, x: Features, graph: Edges, edge_attr: Tensor | None) -> tuple[Tensor, ...]:
        if isinstance(graph, Neighbourhoods):
            edge_attr = (graph if edge_attr is None else self.attach(graph, edge_attr)).features
        return _dense_copy(x), _lend_edges(graph), *(it.clone() for it in if_given(edge_attr))

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        """The exception keeps its type and its traceback."""
        try:
            yield
        except Exception as error:
            error.add_note(f"This was raised by {self._title}.")
            raise


_lent_edges = WeakIdKeyDictionary()


def _lend_edges(graph: Edges) -> Tensor:
    edges = graph.long() if isinstance(graph, Tensor) else torch.stack(graph.edges())
    # The same tensor for as long as it stays intact, so that a layer can remember what it derived from it.
    if graph not in _lent_edges or not torch.equal(_lent_edges[graph], edges):
        _lent_edges[graph] = edges.clone()
    lent: Tensor = _lent_edges[graph]
    return lent


def _dense_copy(x: Features) -> Tensor:
    if isinstance(x, SparseFeatures):
        rows = x.by_row.row_numbers()
        return x.values.new_zeros(x.shape).index_put_((rows, x.by_row.indices), x.values, accumulate=True)
    return x.clone() if x.layout == torch.strided else x.to_dense()
