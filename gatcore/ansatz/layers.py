"""A fixed-weight model's layers: h⁰ = z, and hˡ = s · Σ γ hˡ⁻¹."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import FixedModel, LayeredModel, Rule, depth_of, margins_of
from gatcore.arrays import Floats, Integers
from gatcore.kernels.interface import AttentionInput


class Layer(NamedTuple):
    """Its output is h = common + spread.

    Oversmoothing shrinks the spread beside the part that all nodes have in common. In one float32 array, it
    would turn into rounding error within a dozen layers.
    """

    rule: Rule
    common: Floats
    spread: Floats

    @property
    def h(self) -> Floats:
        return self.common + self.spread

    def class_separation(self, labels: Integers) -> float:
        """The root mean square of the classes' means about the overall mean, over that of h itself."""
        known, spread = labels >= 0, self.spread.reshape(len(labels), -1)
        sizes, total = np.bincount(labels[known]), float(np.square(self.h[known]).sum())
        sums = np.array([np.bincount(labels[known], it) for it in (spread[known] - spread[known].mean(0)).T])
        return min(float(np.sum(sums**2 / np.maximum(sizes, 1)) / total) ** 0.5, 1.0) if total else 0.0


def first_rule(model: FixedModel, draw: Draw) -> Rule:
    if depth_of(model).self_loops:
        return model.prepare(draw)
    return _without_loops(model.prepare(replace(draw, self_loops=False)))


def all_layers(
    model: LayeredModel,
    draw: Draw,
    first: Rule,
    outputs: Sequence[Floats],
    attend: Callable[[AttentionInput], Sequence[Floats]],
) -> Iterator[Layer]:
    """`outputs` are those of the `first` rule's heads on z, and `attend` gives those of a later layer's."""
    layers, corrected, self_loops = depth_of(model)
    draw, rule, scale = replace(draw, self_loops=self_loops), first, 1.0
    common = np.zeros(draw.z.shape[1:])
    for index in range(layers):
        spread = first.sign * scale * np.mean(outputs, axis=0)
        common = first.sign * common
        if not self_loops and index:
            spread[draw.neighbourhood_sizes == 0] = -common
        if corrected and (sizes := draw.neighbourhood_sizes).any():
            common, spread = 0 * common, spread - np.average(spread, axis=0, weights=sizes)
        yield (layer := Layer(rule, common, spread))
        if index + 1 == layers:
            return
        if not model.keeps_first_scores:
            hidden = layer.h / (_size(layer.h) or 1) * _size(draw.z)
            rule = model.prepare_later_layer(replace(draw, hidden=hidden), first)
            rule = rule if self_loops else _without_loops(rule)
        # Coefficients that sum to 1 pass the common part on unchanged.
        moved = spread.mean(axis=0) * all(head.softmax for head in rule.heads)
        common, spread = common + moved, spread - moved
        scale = float(np.abs(spread).max()) or 1.0
        outputs = attend(draw.attention(rule.heads, spread / scale))


def margins(model: FixedModel, draw: Draw, rows: Integers) -> Floats:
    """As `Rule.margins`, after the last layer."""
    rule = first_rule(model, draw)
    if not (rule.heads and isinstance(model, LayeredModel) and depth_of(model).needs_every_node):
        return rule.margins(draw, rows)

    def attend(problem: AttentionInput) -> list[Floats]:
        return list(draw.scene.backend.outputs(problem, np.arange(len(draw.z))))

    *_, last = all_layers(model, draw, rule, attend(draw.attention(rule.heads)), attend)
    return margins_of(draw.scene.labels[rows], last.h[rows])


def _size(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _without_loops(rule: Rule) -> Rule:
    return replace(rule, heads=[replace(head, self_loops=False) for head in rule.heads])
