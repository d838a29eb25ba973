"""What a fixed-weight model is. A plug-in subclasses `FixedModel` or `SignedModel`."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field, field_validator

from gatcore.ansatz.draws import Draw
from gatcore.arrays import Floats, Integers
from gatcore.backends.interface import Problem
from gatcore.records import Metrics
from gatcore.rows import Prediction
from gatcore.scores import Head
from gatcore.specs.data import CsbmNoise
from gatcore.specs.section import DataSpec, ModelOptions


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
        outputs = scene.backend.outputs(Problem(scene.graph, scene.labels, draw.z, self.heads), rows)
        return signed_margins(draw.y[rows], self.sign * outputs.mean(axis=0))


def signed_margins(y: Floats, output: Floats) -> Floats:
    """Non-negative exactly where the class is right. An output of 0 means the class −1."""
    return np.where((output == 0) & (y > 0), -np.finfo(np.float64).tiny, y * output)


class FixedModel(ModelOptions):
    """A model's options are its fields. Its module must import neither torch nor numba."""

    needs: ClassVar[Literal["graph", "features", "csbm"]] = "features"
    """The least that it can run on: any graph, a labelled one with features, or the CSBM's known law."""
    classifies_nodes: ClassVar[bool] = True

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

        Finite only for a softmax of a score that is monotone in z_j and straight but for one or two bends.
        """
        return math.inf

    @abstractmethod
    def prepare(self, draw: Draw) -> Rule: ...

    def check(self, data: DataSpec) -> None:
        """Raises `FieldError` where an option does not suit the data."""

    def predict(self, data: CsbmNoise, kappa: float) -> dict[str, Prediction]:
        """Theory's value for each metric that has one."""
        return {}

    def predict_threshold(self, data: CsbmNoise) -> Prediction | None:
        """The κ at which theory expects the model to become perfect."""
        return None


class BayesRule(FixedModel):
    """A rule that knows the CSBM's law, and sums over neighbours without attending."""

    needs = "csbm"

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

    def sign_for(self, csbm: CsbmNoise | None) -> int:
        return natural_sign(csbm) if self.sign == "auto" else self.sign


def natural_sign(csbm: CsbmNoise | None) -> int:
    return -1 if csbm and csbm.p < csbm.q else 1
