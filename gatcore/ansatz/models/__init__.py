"""The table of fixed-weight models: the built-in ones, and those that installed packages add."""

import logging
from importlib.metadata import entry_points

from gatcore.ansatz.model import FixedModel
from gatcore.ansatz.models.bayes_edge import BayesEdge
from gatcore.ansatz.models.cat import Cat
from gatcore.ansatz.models.custom import Custom
from gatcore.ansatz.models.gat import Gat
from gatcore.ansatz.models.gatv2 import Gatv2
from gatcore.ansatz.models.gcn import Gcn
from gatcore.ansatz.models.genie import Genie
from gatcore.ansatz.models.linear import Linear
from gatcore.ansatz.models.local_bayes import LocalBayes
from gatcore.ansatz.models.mlp_gat import MlpGat
from gatcore.ansatz.models.oracle import Oracle
from gatcore.ansatz.models.sign import Sign
from gatcore.ansatz.models.tuned_mlp_gat import TunedMlpGat

ENTRY_POINT_GROUP = "gatlab.models"

MODELS: dict[str, type[FixedModel]] = {
    "linear": Linear,
    "gcn": Gcn,
    "gat": Gat,
    "mlp_gat": MlpGat,
    "tuned_mlp_gat": TunedMlpGat,
    "gatv2": Gatv2,
    "oracle": Oracle,
    "bayes_edge": BayesEdge,
    "cat": Cat,
    "sign": Sign,
    "local_bayes": LocalBayes,
    "genie": Genie,
    "custom": Custom,
}


def plugin_models() -> dict[str, type[FixedModel]]:
    """A plug-in that fails to load is logged and left out, so that it cannot stop a lab's server."""
    models = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            model = entry.load()
            if entry.name in MODELS or not issubclass(model, FixedModel):
                raise TypeError("it must subclass FixedModel, under a name that no built-in model has")
            models[entry.name] = model
        except Exception as error:
            logging.getLogger(__name__).error("The model plug-in %r is left out: %s", entry.name, error)
    return models
