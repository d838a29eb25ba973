"""The words and numbers written on figures. All of it is plain Unicode, never mathtext."""

import json
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

from gatcore.experiments.plan import Plan
from gatcore.figures.markup import one_line
from gatcore.results.wording import denoised, faithful_format

SYMBOLS = {"kappa": "κ", "sigma": "σ", "lambda": "λ", "mu": "μ", "phi": "φ"}

AXIS_LABELS = {
    "data.name": "Dataset",
    "data.n": "Nodes, n",
    "data.p": "Edge probability within a class, p",
    "data.q": "Edge probability across classes, q",
    "data.kappa": "Signal, κ = ‖μ‖/σ",
    "data.sigma": "Noise, σ",
    "data.distance": "Distance between the means, 2‖μ‖",
    "data.shift": "Shift, as a multiple of the means' distance",
    "data.k": "Dictionary size, k",
    "data.phi": "Weight of the graph against the features, φ",
    "data.edge_noise": "Random edges added, as a share of the edges",
    "data.feature_noise": "Noise added, in each feature's deviations",
    "data.classes": "Classes, k",
    "data.degree_exponent": "Exponent of the degrees' power law",
    "data.edge_kappa": "Signal of the edges' features",
    "training.lr": "Learning rate",
}

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plain(text: str, width: int = 32) -> str:
    """A user's text on one short line, without the control characters that XML forbids."""
    line = one_line(text)
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-(width // 2 - 1) :]}"


def length(text: str) -> int:
    """In Latin letters, of which a Chinese or Japanese character takes about two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def wrapped(text: str, width: int) -> list[str]:
    """Lines that never break inside a setting such as 'n = 1000'."""
    lines = textwrap.wrap(text.replace(" = ", "\0=\0"), width, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def panel_title(*parts: str) -> str:
    return "\n".join(wrapped(joined(*parts), 40)[:3])


def field_label(path: str) -> str:
    """The short name of a swept or fixed field, such as 'κ' or 'mlp_gat.R'."""
    field = path.split(".", 1)[-1]
    return plain(SYMBOLS.get(field, field))


def axis_label(path: str) -> str:
    return AXIS_LABELS.get(path, field_label(path))


def criterion_label(plan: Plan) -> str:
    """What follows the name of a threshold, to say what counts as success. A swept one labels its panels."""
    criteria = [it.values for it in plan.axes if it.path == "threshold.criterion"]
    if plan.kind != "threshold" or (criteria and len(set(map(repr, criteria[0]))) > 1):
        return ""
    criterion = getattr(plan.point(0).settings, "criterion", None)
    return " for perfect classification" if criterion == "perfect" else f" for accuracy ≥ {criterion:g}"


def value_labels(values: Sequence[Any]) -> list[str]:
    """The values of one field, told apart."""
    numbers = iter(number_labels([value for value in values if isinstance(value, float)]))
    return [
        next(numbers) if isinstance(it, float) else plain(it if isinstance(it, str) else json.dumps(it), 24)
        for it in values
    ]


def number_labels(values: Sequence[float], digits: int = 4) -> list[str]:
    """Significant digits enough to tell them apart, with a power of ten for the very large and small."""
    style = faithful_format(values, digits, "g")
    return [_number_label(float(format(denoised(value), style))) for value in values]


def _number_label(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e6:
        return f"{value:,.12g}".replace("-", "−")
    mantissa, exponent = f"{value:.11e}".split("e")
    power = "10" + str(int(exponent)).translate(SUPERSCRIPTS)
    return power if float(mantissa) == 1 else f"{_number_label(float(mantissa))}×{power}"


def setting_label(path: str, value: Any) -> str:
    return f"{field_label(path)} = {value_labels([value])[0]}"
