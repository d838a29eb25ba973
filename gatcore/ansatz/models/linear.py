"""The classifier that ignores the graph."""

from statistics import NormalDist

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm


class Linear(FixedModel):
    """h_i = z_i: the Bayes rule for features alone (Lemma 6)."""

    @property
    def head_count(self) -> int:
        return 0

    def prepare(self, draw: Draw) -> Rule:
        return Rule(output=draw.z)

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        perfect = theory.linear_perfect_chance(data.n, kappa)
        return {
            "node_accuracy": {"value": theory.normal_cdf(kappa), "kind": "exact", "source": "Corollary 16"},
            "perfect": {"value": perfect, "kind": "exact", "source": "Proposition 7"},
        }

    def predict_threshold(self, data: Csbm) -> Prediction:
        return {"value": theory.linear_threshold(data.n), "kind": "exact", "source": "Proposition 7"}

    def predict_signal_for(self, accuracy: float) -> Prediction:
        return {"value": NormalDist().inv_cdf(accuracy), "kind": "asymptotic", "source": "Corollary 16"}
