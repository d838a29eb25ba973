"""What a reader must know of how a diagnosis was reached."""

from collections.abc import Iterator, Mapping

import numpy as np

from gatcore.datasets.dataset import DatasetFacts
from gatcore.experiments.diagnosis import FAMILIES
from gatcore.experiments.plan import Plan
from gatcore.results.outcomes import unpack_part
from gatcore.results.records import SplitRecord
from gatcore.studies.diagnose.comparing import Comparisons
from gatcore.studies.diagnose.report import Finding
from gatcore.studies.diagnose.sentences import FAMILY_LABELS, counted

_FEW_TEST_NODES = 5


def warnings(compared: Comparisons) -> Iterator[str]:
    if (trials := len(compared.records)) < 2:
        return
    for name, label in FAMILY_LABELS.items():
        winners = compared.best_in([name])
        if lost := winners.count(None):
            yield f"{label}: every candidate diverged in {lost} of {trials} trials, which are left out."
        if 2 * (cut := sum("still_improving" in it.get("symptoms", ()) for it in winners if it)) >= trials:
            yield (
                f"{label}: the winner was still improving at its last epoch in {cut} of {trials} trials, so "
                "longer training could raise its score and change a verdict."
            )
    if not compared.beats_guessing:
        yield (
            "No family is measurably better than always guessing the commonest class. Either the test nodes "
            "and the trials are too few to show it, or the labels cannot be predicted from this data."
        )
    _, labels, _ = unpack_part(compared.records[0]["split"]["parts"]["test"])
    smallest = int(np.unique_counts(labels).counts.min())
    if compared.metric.by_class and smallest < _FEW_TEST_NODES:
        yield (
            f"The rarest class has {counted(smallest, 'test node')}, and counts as much as any other in "
            f"{compared.metric.phrase}. The intervals are rough with so few."
        )


def method(
    plan: Plan, dataset: DatasetFacts | None, compared: Comparisons, findings: Mapping[str, Finding]
) -> Iterator[str]:
    if dataset and compared.records:
        yield _splits(dataset, compared.records[0]["split"], plan.spec["data"]["splits"])
    budget = sum(entry.model in FAMILIES["static"] for entry in plan.entries)
    yield (
        f"In each of {plan.trials} trials, each family trains {budget} networks on the same split, and the "
        f"validation nodes choose each side's best. A point is 0.01 of {compared.metric.phrase}. "
        "The verdicts are about these networks: a larger or longer search could end differently."
    )
    if covers := next((it["covers"] for it in findings.values()), None):
        scope = " They are about this graph, and say nothing of another like it." * bool(dataset)
        yield f"The 95% intervals cover {covers}.{scope} None is corrected for the others."


def _splits(dataset: DatasetFacts, split: SplitRecord, asked: str) -> str:
    tested = counted(len(unpack_part(split["parts"]["test"])[0]), "node")
    if split["reused"]:
        return (
            f"The trials use the {'splits' if dataset.splits > 1 else 'one split'} that came with the data, "
            f"and the first tests {tested}. With --splits drawn, they would draw from all the labelled nodes."
        )
    drawn = f"Each trial trains on 60% of each class, validates on 20%, and tests the other {tested}."
    if dataset.splits and asked == "auto":
        return f"{drawn} The data's own split is not used, since one of its three parts lacks two classes."
    return drawn
