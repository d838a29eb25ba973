"""A plug-in that uses every documented member. Each release keeps its own copy."""

from typing import Annotated

import numpy as np
from gatcore.rows import Prediction
from gatcore.scores import AdditiveScore, DotScore, Head, PairScore
from gatcore.specs.data import Csbm, CsbmNoise
from pydantic import Field

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import FixedModel, Rule, SignedModel
from gatcore.specs.section import DataSpec, FieldError


class ThreeHeads(SignedModel):
    """One head of each form of score."""

    gain: Annotated[float, Field(gt=0)] = 1.0
    passes: float = 3
    columns: int = 3

    @property
    def head_count(self) -> int:
        return 3

    @property
    def graph_passes(self) -> float:
        return self.passes

    @property
    def held_columns(self) -> int:
        return self.columns

    def score_range(self, reach: float) -> float:
        return 2 * self.gain * reach

    def prepare(self, draw: Draw) -> Rule:
        sign = self.sign_for(draw.csbm)
        z = draw.z[:, None] / np.abs(draw.z).max()
        means = draw.neighbourhood_means[:, None]
        heads = [
            Head(AdditiveScore(z, -z, np.array([self.gain]))),
            Head(DotScore(sign * z, self.gain * z), edge_sign=sign),
            Head(PairScore(means, z, lambda target, source: (target * source).tanh().sum(-1))),
        ]
        return Rule(heads, sign, metrics={"mean_size": float(draw.neighbourhood_sizes.mean())})


class Vote(FixedModel):
    """Adds the neighbours' signs to a node's own feature, without attending."""

    needs = "csbm"
    weight: float = 0.5

    @property
    def head_count(self) -> int:
        return 0

    @property
    def graph_passes(self) -> float:
        return 1

    def check(self, data: DataSpec) -> None:
        if isinstance(data, Csbm) and self.weight > data.n:
            raise FieldError("weight", "must be at most n")

    def prepare(self, draw: Draw) -> Rule:
        law = draw.csbm
        votes = draw.neighbour_sum(np.sign(draw.z)) / draw.neighbourhood_sizes
        output = draw.z / law.sigma + self.weight * np.sign(law.p - law.q) * votes
        metrics = {"cross_entropy": float(np.logaddexp(0, -draw.y * output).mean()), "norm": draw.mean_norm}
        return Rule(output=output, metrics=metrics)

    def predict(self, data: CsbmNoise, kappa: float) -> dict[str, Prediction]:
        return {"norm": Prediction(value=kappa * data.sigma, kind="exact", source="The definition of κ")}

    def predict_threshold(self, data: CsbmNoise) -> Prediction | None:
        return Prediction(value=float(np.sqrt(2 * np.log(data.n))), kind="bound", source="No graph")


class Degrees(FixedModel):
    """Weighs a neighbour by its degree, so it needs no features."""

    needs = "graph"

    def prepare(self, draw: Draw) -> Rule:
        sizes = draw.neighbourhood_sizes[:, None]
        return Rule([Head(DotScore(np.ones_like(sizes), np.log(sizes)))])
