"""One colour and one marker for each type of model.

The colours are from the colour-blind-safe sets of Okabe and Ito and of Paul Tol. Types share a
colour only where they play the same part.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.colors import Normalize, to_hex, to_rgb

from gatcore.model import Model


class Look(NamedTuple):
    colour: str
    marker: str


class ColourScale(NamedTuple):
    norm: Normalize
    cmap: str


BY_TYPE = {
    "majority": Look("#bbbbbb", "8"),
    "linear": Look("#808080", "s"),
    "mlp": Look("#808080", "s"),
    "gcn": Look("#0072b2", "o"),
    "sage": Look("#44aa99", "^"),
    "gat": Look("#e69f00", "v"),
    "mlp_gat": Look("#009e73", "D"),
    "tuned_mlp_gat": Look("#009e73", "D"),
    "gatv2": Look("#aa3377", "p"),
    "gate": Look("#ee6677", "H"),
    "oracle": Look("#d55e00", "*"),
    "cat": Look("#56b4e9", "h"),
    "lcat": Look("#56b4e9", "h"),
    "sign": Look("#332288", "X"),
    "dot": Look("#332288", "X"),
    "posterior_gat": Look("#882255", "^"),
    "spectral_gat": Look("#44aa99", "^"),
    "edge_gat": Look("#ee6677", "H"),
    "bayes_edge": Look("#999933", "<"),
    "local_bayes": Look("#661100", ">"),
    "genie": Look("#000000", "P"),
    "amp_bp": Look("#000000", "P"),
}
OWN_MODEL = Look("#cc79a7", "d")
"""For `custom` scores, plug-ins and users' layers."""

VARIANT_MARKERS = "osDvpX<>"
VARIANT_SHADES = [-0.45, 0.4, -0.75, 0.2, -0.25]

# Groups of edges are not models, so they take none of the models' colours.
INTRA = Look("#004488", "o")
INTER = Look("#bb5566", "s")
UNIFORM = Look("#444444", "")
CLASS_PAIRS = [INTRA, INTER, Look("#ee99aa", "D"), Look("#6699cc", "v")]
"""Two classes' pairs in sorted order: blue within a class, red across."""


def shade(colour: str, amount: float) -> str:
    """The colour mixed with this share of white or, if negative, of black."""
    red, green, blue = (part * (1 - abs(amount)) + max(amount, 0) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def model_looks(models: Sequence[Model]) -> dict[str, Look]:
    """Later models of one type get a shade of its colour and a marker of their own."""
    looks = {}
    seen: Counter[Look] = Counter()
    for model in models:
        look = BY_TYPE.get(model.type, OWN_MODEL)
        variant = seen[look] - 1
        seen[look] += 1
        if variant >= 0:
            colour = shade(look.colour, VARIANT_SHADES[variant % len(VARIANT_SHADES)])
            markers = VARIANT_MARKERS.replace(look.marker, "")
            look = Look(colour, markers[variant % len(markers)])
        looks[model.name] = look
    return looks
