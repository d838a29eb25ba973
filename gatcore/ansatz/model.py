"""What a fixed-weight model is. A plug-in subclasses `FixedModel` or `SignedModel`."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.arrays import Floats, Integers
from gatcore.cost import Cost
from gatcore.kernels.scores import Head
from gatcore.model import Model, Point
from gatcore.results.records import Metrics
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Need, Size, Source
from gatcore.specs.section import Count

_OUTWEIGHING = 3
"""Past this pull from the neighbours, a node's own features cancel under a third of their signal."""


def _not_vanishing(weight: float) -> float:
    if 0 < abs(weight) < 1e-9:
        raise ValueError("must be 0, or at least 1e-9 in size: the kernels would round its scores to 0")
    return weight


Weight = Annotated[float, Field(ge=-1e9, le=1e9), AfterValidator(_not_vanishing)]
# Large enough for Theorem 14 at ten million nodes, and far from float32's overflow.
Gain = Annotated[float, Field(ge=0, le=1e12), AfterValidator(_not_vanishing)]


@dataclass(frozen=True, eq=False)
class Rule:
    """How a model classifies one draw: class 1 where sign · h > 0, or of more classes the largest."""

    heads: Sequence[Head] = ()
    """h is the mean of these heads' outputs."""
    sign: int = 1
    output: Floats | None = None
    """h itself, for a model with no heads."""
    metrics: Metrics = field(default_factory=dict)
    """Any numbers of the model's own to report."""

    def margins(self, draw: Draw, rows: Integers) -> Floats:
        """How far some nodes are from a wrong class, without attention summaries. Negative means wrong."""
        if self.output is not None:
            h = self.output[rows]
        else:
            h = draw.scene.backend.outputs(draw.attention(self.heads), rows).mean(axis=0)
        return margins_of(draw.scene.labels[rows], self.sign * h)


def margins_of(labels: Integers, h: Floats) -> Floats:
    """Non-negative exactly where the class is right. A tie goes to the first class."""
    if h.ndim == 1:
        lead, is_right = (2 * labels - 1) * h, (h > 0) == labels
    else:
        is_own = labels[:, None] == np.arange(h.shape[1])
        lead, is_right = h[is_own] - np.where(is_own, -np.inf, h).max(axis=1), h.argmax(axis=1) == labels
    return np.where(is_right, lead, np.minimum(lead, -np.finfo(np.float64).tiny))


class FixedModel(Model):
    """A model whose weights are written down, and not learnt. It must write `prepare`.

    The fixed-weight models of a trial share one pass over the graph, so they are costed and run together.
    """

    needs: ClassVar[Need] = "features"
    """The least that it can run on: any `graph`, the `features` of two classes, the law of a `csbm`,
    and so on."""
    varies_with_seed = False
    told_in_advance: ClassVar[str] = ""
    """What it knows that a trained model does not, which the rows of a `train` job then point out."""

    @property
    def head_count(self) -> int:
        """How many heads `prepare` gives, for the estimates of cost and kept edges."""
        return 1

    @property
    def graph_passes(self) -> float:
        """Its cost, in units of one built-in head. Passes beyond `held_columns` draw the graph again."""
        return self.head_count

    @property
    def held_columns(self) -> int:
        """Its memory, in units of one built-in head."""
        return self.head_count

    def score_range(self, reach: float) -> float:
        """For the estimate of time: how far one target's scores can lie apart while |z| ≤ `reach`.

        Finite only for a softmax of a score that is monotone in one number of the source, and straight but
        for one or two bends.
        """
        return math.inf

    def cost_of_preparing(self, data: Source, size: Size) -> Cost:
        """Whatever `graph_passes` cannot say, since it depends on the data."""
        return Cost(0, 0)

    @abstractmethod
    def prepare(self, draw: Draw) -> Rule:
        """How the model classifies this draw."""

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        """Theory's value for each metric that has one, under the first paper's assumptions.

        It is asked only for two equal classes, no chances but p and q, and one plain layer.
        """
        return {}

    def predict_in_any_world(self, data: Csbm) -> dict[str, Prediction]:
        """Like `predict`, but it is asked on every `csbm`, and so must test its own assumptions."""
        return {}

    def predict_threshold(self, data: Csbm) -> Prediction | None:
        """The κ at which theory expects the model to become perfect."""
        return None

    def predict_signal_for(self, data: Csbm, accuracy: float) -> Prediction | None:
        """The κ at which theory expects the model to reach an accuracy. It is asked on every `csbm`."""
        return self.predict_threshold(data) if accuracy == 1 and is_as_in_paper(self, data) else None

    def predict_metrics(self, point: Point) -> dict[str, Prediction]:
        data = point.data
        if not isinstance(data, Csbm):
            return {}
        predictions = self.predict(data, data.signal) if is_as_in_paper(self, data) else {}
        predictions = predictions | self.predict_in_any_world(data)
        if point.kind == "train" and "node_accuracy" in predictions:
            # It learns nothing, so the test nodes are like all the others.
            return {**predictions, "test_accuracy": predictions["node_accuracy"]}
        return predictions

    def advice_for_failure(self, point: Point) -> str:
        sign = "the other sign, or " if "sign" in type(self).model_fields else ""
        return f"Its weights are fixed, so try {sign}a trained model."

    def notes_for_readers(self, point: Point) -> list[str]:
        data = point.data
        notes = theory.csbm_notes(data) if isinstance(data, Csbm) and not data.obstacle("csbm", None) else []
        if point.kind == "train" and self.told_in_advance:
            notes.append(f"This model is told {self.told_in_advance}, so it is a ceiling and not a rival.")
        return notes


class BayesRule(FixedModel):
    """A rule that knows the CSBM's law, and sums over neighbours without attending."""

    needs: ClassVar[Need] = "csbm"
    told_in_advance = "the law of the data"

    @property
    def head_count(self) -> int:
        return 0

    @property
    def graph_passes(self) -> float:
        return 1


class SignedModel(FixedModel):
    """A model that must know whether neighbours tend to agree."""

    sign: Annotated[
        Literal["auto", 1, -1], Field(description="s: by default −1 when p < q, and otherwise +1")
    ] = "auto"

    @field_validator("sign", mode="before")
    @classmethod
    def _sign_is_no_flag(cls, value: object) -> object:
        # Python holds True equal to 1, so the literal alone would let it in.
        return str(value) if isinstance(value, bool) else value

    def sign_for(self, csbm: Draw | Csbm | None) -> int:
        """The sign s on a draw, or on a law."""
        return natural_sign(csbm) if self.sign == "auto" else self.sign

    def notes_for_readers(self, point: Point) -> list[str]:
        data, notes = point.data, super().notes_for_readers(point)
        if not (isinstance(data, Csbm) and data.heterophilous and self.sign == "auto"):
            return notes
        if depth_of(self).self_loops and theory.net_neighbours(data) > -_OUTWEIGHING:
            notes.append(
                "Since p < q, the sign is −1, which counts a node's own features against it. Its neighbours "
                "hardly outweigh that here, so a poor score may be the sign's doing. Try `sign: 1` too."
            )
        return notes


class ConjecturedModel(SignedModel):
    """An attention model that Conjecture 11 covers."""

    def predict_threshold(self, data: Csbm) -> Prediction:
        scale = theory.threshold_scale(data.n, data.p, data.q)
        return {"value": scale, "kind": "conjecture", "source": "Conjecture 11"}


class LayeredModel(SignedModel):
    """An attention model that can be stacked. Each layer is given the last one's output."""

    layers: Annotated[Count, Field(le=64, description="How often attention is applied")] = 1
    corrected: Annotated[bool, Field(description="After each layer, subtract the mean, weighted by |Nᵢ|")] = (
        False
    )
    self_loops: Annotated[bool, Field(description="Whether a node attends to itself too")] = True

    keeps_first_scores: ClassVar[bool] = False
    """Whether every layer has the first one's γ."""

    def prepare_later_layer(self, draw: Draw, first: Rule) -> Rule:
        """Here `draw.z` is the last layer's output, rescaled to the size of the features."""
        return self.prepare(draw)


class Depth(NamedTuple):
    layers: int = 1
    corrected: bool = False
    self_loops: bool = True

    @property
    def needs_every_node(self) -> bool:
        """Whether one node's output depends on the outputs of others."""
        return self.layers > 1 or self.corrected


_PLAIN = Depth()


def depth_of(model: Model) -> Depth:
    return Depth(**{name: getattr(model, name) for name in _depth_options(type(model))})


@cache
def _depth_options(model: type[Model]) -> list[str]:
    """A plug-in that extends a built-in model may have given one of these names a meaning of its own."""
    if not issubclass(model, LayeredModel):
        return []
    ours, theirs = LayeredModel.model_fields, model.model_fields
    return [it for it in Depth._fields if it in theirs and theirs[it].description == ours[it].description]


def is_as_in_paper(model: Model, data: Csbm) -> bool:
    return depth_of(model) == _PLAIN and not data.obstacle("csbm", None)


def natural_sign(data: Draw | Csbm | None) -> int:
    return -1 if data and data.heterophilous else 1
