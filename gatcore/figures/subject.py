"""The job that a figure is about, and the caption that says what was run."""

from collections import deque
from collections.abc import Iterable, Iterator

from gatcore.figures.catalogue import Row
from gatcore.figures.grid import Cell, Grid, spread
from gatcore.figures.palette import model_looks
from gatcore.figures.text import joined, plain, setting_label
from gatcore.plan import Plan
from gatcore.rows import AttentionRow, ResultRow

CAPTIONED_FIELDS = (
    *("name", "one_vs_all", "shift", "edge_noise", "k"),
    *("n", "p", "q", "sigma", "kappa", "distance"),
    *("features", "degree", "lambda", "mu", "phi"),
)
SNAPSHOTS = 3


class Subject:
    """`results` and `attention` can each be read once."""

    def __init__(self, plan: Plan, results: Iterable[ResultRow], attention: Iterable[AttentionRow]) -> None:
        self.plan = plan
        self.grid = Grid(plan)
        self.looks = model_looks(plan.point(0).models)
        self.results = self._watch(results)
        self.attention = attention
        self._model_trials = 0
        self._diverged = 0
        self._common_notes: list[str] | None = None

    def attention_of(self, model: str) -> Iterator[AttentionRow]:
        return (row for row in self.attention if row["model"] == model)

    def snapshots(self, rows: Iterable[Row]) -> dict[Cell, list[Row]]:
        """The rows at the finished points nearest to the start, the middle and the end of the sweep."""
        stops = [spread(size, SNAPSHOTS) for size in self.grid.shape]
        targets = [
            tuple(places[step * len(places) // SNAPSHOTS] for places in stops) for step in range(SNAPSHOTS)
        ]
        nearest: dict[Cell, tuple[int, Cell, list[Row]]] = {}
        for row in rows:
            cell = self.grid.cell(row["point"])
            for target in set(targets):
                distance = sum(abs(place - goal) for place, goal in zip(cell, target, strict=True))
                if target not in nearest or distance < nearest[target][0]:
                    nearest[target] = distance, cell, []
                if nearest[target][1] == cell:
                    nearest[target][2].append(row)
        return dict(sorted({cell: found for _, cell, found in nearest.values()}.items()))

    def caption(self) -> str:
        """The job's name, its fixed settings and its trials. Reads the results to their end."""
        deque(self.results, maxlen=0)
        data = self.plan.spec["data"] | {
            axis.path.removeprefix("data."): axis.values[0] for axis in self.plan.axes
        }
        data["edge_noise"] = data.get("edge_noise") or None
        varying = {dimension.path for dimension in self.grid.dimensions}
        settings = ", ".join(
            setting_label("dataset" if field == "name" else field, data[field])
            for field in CAPTIONED_FIELDS
            if data.get(field) is not None and f"data.{field}" not in varying
        )
        done, total = self._model_trials // len(self.looks), self.plan.size * self.plan.trials
        trials = f"{self.plan.trials:,} trial{'s' * (self.plan.trials > 1)}"
        return joined(
            plain(self.plan.name or "", 60),
            settings,
            trials if done >= total else f"partial: {done:,} of {total:,} trials",
            f"{self._diverged:,} diverged and left out" if self._diverged else "",
        )

    def notes(self) -> list[str]:
        """What every row read so far warns of."""
        return self._common_notes or []

    def _watch(self, results: Iterable[ResultRow]) -> Iterator[ResultRow]:
        for row in results:
            self._model_trials += row["trials"]
            self._diverged += row.get("diverged", 0)
            earlier = row["notes"] if self._common_notes is None else self._common_notes
            self._common_notes = [note for note in earlier if note in row["notes"]]
            yield row
