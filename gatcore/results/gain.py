"""What attention gains over the better of two rivals: no graph, and plain averaging."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gatcore.results.metrics import Metric
from gatcore.results.rows import ResultRow

NO_GRAPH, AVERAGING = ("linear", "mlp"), ("gcn", "sage")
_NO_ATTENTION = (*NO_GRAPH, *AVERAGING, "majority", "genie", "local_bayes", "amp_bp", "bayes_edge")


class Gain(NamedTuple):
    mean: float
    interval: tuple[float, float] | None
    """Paired by trial. Only the baseline has one, since only its differences are recorded."""


class Contest(NamedTuple):
    """Both are names of models."""

    attending: list[str]
    rivals: list[str]

    @classmethod
    def among(cls, types: Mapping[str, str], baseline: str | None) -> "Contest | None":
        """Given each model's type. None unless there is attention, and a rival of each kind."""
        rivals = [[name for name, it in types.items() if it in kind] for kind in (NO_GRAPH, AVERAGING)]
        attending = sorted(
            (name for name in types if types[name] not in _NO_ATTENTION), key=lambda it: it != baseline
        )
        return cls(attending, [*rivals[0], *rivals[1]]) if attending and all(rivals) else None

    def gain(self, point: Sequence[ResultRow], model: str, metric: Metric) -> Gain | None:
        """The least of the gains over each rival. Its interval lies above 0 only if all of theirs do."""
        rows, sign = {row["model"]: row for row in point}, -1 if metric.better == "lower" else 1
        found = [
            rows[name]["metrics"].get(metric.name) if name in rows else None for name in (model, *self.rivals)
        ]
        own, *means = [sign * it["mean"] for it in found if it and it["mean"] is not None] or [0.0]
        if len(means) < len(self.rivals):
            return None
        ends = []
        for rival in self.rivals:
            difference = rows[rival].get("difference")
            paired = (
                difference["metrics"].get(metric.name)
                if difference and difference["baseline"] == model
                else None
            )
            ends.append(sorted(-sign * it for it in (paired and paired["ci95"]) or () if it is not None))
        is_paired = all(len(it) == 2 for it in ends)
        return Gain(
            own - max(means), (min(it[0] for it in ends), min(it[1] for it in ends)) if is_paired else None
        )
