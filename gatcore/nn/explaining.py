"""Shows a layer's attention to PyTorch Geometric's explainers, which look only at `MessagePassing` modules.

This module is imported only once the user has imported PyTorch Geometric.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle
from torch_geometric.nn import MessagePassing

from gatcore.nn.edge_features import if_given


class Witness(MessagePassing):  # type: ignore[misc]
    """Stands for its layer as one hop of message passing. It has no weights, and is never called."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self._watch_layer = layer.register_forward_hook

    def register_message_forward_hook(self, hook: Callable[..., object]) -> RemovableHandle:
        def show(layer: Any, arguments: tuple[Any, ...], options: dict[str, Any], _: object) -> None:
            if type(layer).has_scores:
                hook(self, ({"alpha": _gamma(layer, *arguments, **options)},), None)

        return self._watch_layer(show, with_kwargs=True)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "explain" and value:
            raise NotImplementedError(
                "gatcore's layers cannot mask edges, so this explainer would overlook them. "
                "Use AttentionExplainer, or explain only the nodes' features."
            )
        super().__setattr__(name, value)


def _gamma(
    layer: Any, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, *_: object, **__: object
) -> Tensor:
    found = layer.coefficients(x, edge_index, *if_given(edge_attr))
    gamma: Tensor = found.of_edges(edge_index, edge_attr is not None)
    return gamma
