"""What a fixed-weight model is. A plug-in subclasses `FixedModel` or `SignedModel`."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.arrays import Floats, Integers
from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.scores import Head
from gatcore.model import Model, Point
from gatcore.results.records import Metrics
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Need


def _not_vanishing(weight: float) -> float:
    if 0 < abs(weight) < 1e-9:
        raise ValueError("must be 0, or at least 1e-9 in size: the kernels would round its scores to 0")
    return weight


Weight = Annotated[float, Field(ge=-1e9, le=1e9), AfterValidator(_not_vanishing)]
# Large enough for Theorem 14 at ten million nodes, and far from float32's overflow.
Gain = Annotated[float, Field(ge=0, le=1e12), AfterValidator(_not_vanishing)]


@dataclass(frozen=True, eq=False)
class Rule:
    """How a model classifies one draw: class 1 where sign · h > 0."""

    heads: Sequence[Head] = ()
    """h is the mean of these heads' outputs."""
    sign: int = 1
    output: Floats | None = None
    """h itself, for a model with no heads."""
    metrics: Metrics = field(default_factory=dict)
    """Any numbers of the model's own to report."""

    def margins(self, draw: Draw, rows: Integers) -> Floats:
        """y · sign · h for some nodes, without attention summaries. Negative means misclassified."""
        if self.output is not None:
            return signed_margins(draw.y[rows], self.sign * self.output[rows])
        scene = draw.scene
        outputs = scene.backend.outputs(AttentionInput(scene.graph, scene.labels, draw.z, self.heads), rows)
        return signed_margins(draw.y[rows], self.sign * outputs.mean(axis=0))


def signed_margins(y: Floats, output: Floats) -> Floats:
    """Non-negative exactly where the class is right. An output of 0 means the class −1."""
    return np.where((output == 0) & (y > 0), -np.finfo(np.float64).tiny, y * output)


class FixedModel(Model):
    """A model whose weights are written down, and not learnt. It must write `prepare`.

    The fixed-weight models of a trial share one pass over the graph, so they are costed and run together.
    """

    needs: ClassVar[Need] = "features"
    """The least that it can run on: any `graph`, the `features` of two classes, or the law of a `csbm`."""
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

    @abstractmethod
    def prepare(self, draw: Draw) -> Rule:
        """How the model classifies this draw."""

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        """Theory's value for each metric that has one."""
        return {}

    def predict_threshold(self, data: Csbm) -> Prediction | None:
        """The κ at which theory expects the model to become perfect."""
        return None

    def predict_signal_for(self, accuracy: float) -> Prediction | None:
        """The κ at which theory expects the model to reach an accuracy below 1."""
        return None

    def predict_metrics(self, point: Point) -> dict[str, Prediction]:
        data = point.data
        if not isinstance(data, Csbm) or data.obstacle("csbm", None):
            return {}
        predictions = self.predict(data, data.signal)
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

    needs = "csbm"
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


class ConjecturedModel(SignedModel):
    """An attention model that Conjecture 11 covers."""

    def predict_threshold(self, data: Csbm) -> Prediction:
        scale = theory.threshold_scale(data.n, data.p, data.q)
        return {"value": scale, "kind": "conjecture", "source": "Conjecture 11"}


def natural_sign(data: Draw | Csbm | None) -> int:
    return -1 if data and data.heterophilous else 1
