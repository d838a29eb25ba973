"""The classifier that ignores the graph."""

import math

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm

_SIMPLEX = "Several classes"


class Linear(FixedModel):
    """Classifies each node by its own features, and ignores the graph.

    h_i = z_i: the Bayes rule for features alone (Lemma 6).
    """

    needs = "classes"

    @property
    def head_count(self) -> int:
        return 0

    def prepare(self, draw: Draw) -> Rule:
        return Rule(output=draw.z)

    def predict_in_any_world(self, data: Csbm) -> dict[str, Prediction]:
        """Every class is as hard as any other, so neither their sizes nor the graph matter."""
        error, is_two = theory.linear_error(data.signal, data.classes), data.classes == 2
        accuracy: Prediction = {
            "value": 1 - error,
            "kind": "exact",
            "source": "Corollary 16" if is_two else _SIMPLEX,
        }
        perfect = math.exp(data.n * math.log1p(-error))
        return {
            "node_accuracy": accuracy,
            "perfect": {"value": perfect, "kind": "exact", "source": "Proposition 7" if is_two else _SIMPLEX},
            **({} if data.has_equal_classes else {"test_balanced_accuracy": accuracy}),
        }

    def predict_signal_for(self, data: Csbm, accuracy: float) -> Prediction:
        is_perfect = accuracy == 1
        # The median threshold is where all n nodes are right half of the time.
        error = -math.expm1(-math.log(2) / data.n) if is_perfect else 1 - accuracy
        of_two = "Proposition 7" if is_perfect else "Corollary 16"
        return {
            "value": theory.linear_signal(error, data.classes),
            "kind": "exact" if is_perfect else "asymptotic",
            "source": of_two if data.classes == 2 else _SIMPLEX,
        }
