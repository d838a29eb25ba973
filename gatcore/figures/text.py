"""The words and numbers written on figures. All of it is plain Unicode, never mathtext."""

import json
import textwrap
from typing import Any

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
    "training.lr": "Learning rate",
}

METRIC_LABELS = {
    "kappa_star": "Median threshold κ*",
    "kappa_ratio": "Median κ* / (T(p+q)/|p−q|)",
    "edge_accuracy_intra": "Accuracy on intra-class edges",
    "edge_accuracy_inter": "Accuracy on inter-class edges",
    "edge_auc": "ROC AUC of the score on edges",
    "perfect": "Share of trials with no error",
    "entropy": "Entropy of γ, 1 if uniform",
    "uniform_share": "Share of γ·|Nᵢ| in [½, 2]",
    "train_accuracy": "Training accuracy",
    "val_accuracy": "Validation accuracy",
    "train_loss": "Training loss",
    "val_loss": "Validation loss",
    "test_roc_auc": "Test ROC AUC",
    "rank_reversals": "Share of rankings reversed",
}

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plain(text: str, width: int = 32) -> str:
    """A user's text on one short line, without the control characters that XML forbids."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-(width // 2 - 1) :]}"


def joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def wrapped(text: str, width: int) -> list[str]:
    """Lines that never break inside a setting such as 'n = 1000'."""
    lines = textwrap.wrap(text.replace(" = ", "\0=\0"), width, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def panel_title(*parts: str) -> str:
    return "\n".join(wrapped(joined(*parts), 40)[:3])


def metric_label(metric: str) -> str:
    return METRIC_LABELS.get(metric, metric.replace("_", " ").capitalize())


def field_label(path: str) -> str:
    """The short name of a swept or fixed field, such as 'κ' or 'mlp_gat.R'."""
    field = path.split(".", 1)[-1]
    return plain(SYMBOLS.get(field, field))


def axis_label(path: str) -> str:
    return AXIS_LABELS.get(path, field_label(path))


def value_label(value: Any) -> str:
    if isinstance(value, float):
        return number_label(value)
    return plain(value if isinstance(value, str) else json.dumps(value), 24)


def number_label(value: float) -> str:
    """Four significant digits, with a power of ten for the very large and the very small."""
    if value == 0 or 1e-3 <= abs(value) < 1e6:
        return f"{float(f'{value:.4g}'):,g}".replace("-", "−")
    mantissa, exponent = f"{value:.2e}".split("e")
    power = "10" + str(int(exponent)).translate(SUPERSCRIPTS)
    return power if mantissa == "1.00" else f"{number_label(float(mantissa))}×{power}"


def setting_label(path: str, value: Any) -> str:
    return f"{field_label(path)} = {value_label(value)}"
