"""The notes on a model that learnt nothing or had not finished learning, and on what sampling changed."""

from collections.abc import Iterator

from gatcore.majority import Majority
from gatcore.model import Model, Point
from gatcore.results.rows import Statistic
from gatcore.results.tally import State
from gatcore.training.cost import SAMPLE_OF_EDGES

_FOR_IMBALANCE = ("test_roc_auc", "test_balanced_accuracy")


def symptom_notes(
    model: Model, point: Point, state: State, over_majority: Statistic | None, main: str | None
) -> Iterator[str]:
    """`over_majority` is the model's accuracy minus that of always guessing the commonest class.

    `main` is the spec's `metric`.
    """
    if isinstance(model, Majority):
        return
    # Totals that release 0.1.0 stored have no symptoms.
    counts, finished = state.get("symptoms", {}), state["trials"] - state["diverged"]
    usual = {symptom for symptom, count in counts.items() if 2 * count >= finished}
    faults = []
    if over_majority and ((over_majority["ci95"] or [over_majority["mean"]])[0] or 0) <= 0:
        faults.append("is not measurably more accurate than always guessing the commonest class")
    if "one_class" in usual:
        faults.append("predicts one class for every test node, in at least half of the trials")
    if faults:
        fairer = f"With unequal classes, {main} says more than accuracy." if main in _FOR_IMBALANCE else ""
        yield " ".join(
            filter(None, [f"This model {', and '.join(faults)}.", fairer, model.advice_for_failure(point)])
        )
    if "still_improving" in usual:
        yield (
            "This model was still improving at its last epoch, in at least half of the trials, so its score "
            "may be too low. Raise training.epochs or training.lr."
        )
    if counts.get("own_layer_sampled"):
        yield (
            "This layer was trained on sampled edges, and tested on all of them. If it reads degrees, sums "
            "its neighbours or goes further than one hop, the two differ, and it may score too low."
        )
    if counts.get("partly_inspected"):
        yield (
            "The graph is large, so the summaries of attention cover all the edges into a random sample of "
            f"its nodes: about {SAMPLE_OF_EDGES:,} edges in each trial. The accuracies cover every node."
        )
