"""The table of fixed-weight models: the built-in ones, and those that installed packages add."""

import logging
import pkgutil
from importlib.metadata import entry_points
from typing import NamedTuple

from gatcore.ansatz.model import FixedModel

ENTRY_POINT_GROUP = "gatlab.models"

_ADDRESSES = {
    "linear": "linear:Linear",
    "gcn": "gcn:Gcn",
    "gat": "gat:Gat",
    "mlp_gat": "mlp_gat:MlpGat",
    "tuned_mlp_gat": "tuned_mlp_gat:TunedMlpGat",
    "gatv2": "gatv2:Gatv2",
    "oracle": "oracle:Oracle",
    "bayes_edge": "bayes_edge:BayesEdge",
    "cat": "cat:Cat",
    "sign": "sign:Sign",
    "local_bayes": "local_bayes:LocalBayes",
    "genie": "genie:Genie",
    "custom": "custom:Custom",
    "edge_gat": "edge_gat:EdgeGat",
    "posterior_gat": "posterior_gat:PosteriorGat",
    "spectral_gat": "spectral_gat:SpectralGat",
}
MODELS: dict[str, type[FixedModel]] = {
    name: pkgutil.resolve_name(f"{__name__}.{at}") for name, at in _ADDRESSES.items()
}
RESERVED = MODELS.keys() - {"edge_gat", "posterior_gat", "spectral_gat"}
"""A plug-in may keep any name that release 0.1.0 left free."""


class Plugin(NamedTuple):
    model: type[FixedModel]
    version: str
    """Of the package that it came in."""
    module: str


def load_plugins() -> dict[str, Plugin]:
    """A plug-in that fails to load is logged and left out, so that it cannot stop a lab's server."""
    plugins = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            model = entry.load()
            if entry.name in RESERVED or not issubclass(model, FixedModel):
                raise TypeError("it must subclass FixedModel, under a name that no built-in model has")
            plugins[entry.name] = Plugin(model, entry.dist.version if entry.dist else "unknown", entry.module)
        except Exception as error:
            logging.getLogger(__name__).error("The model plug-in %r is left out: %s", entry.name, error)
    return plugins
