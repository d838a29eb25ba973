"""One shard of trials: the runs that other jobs have stored of it, and computing the rest."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

from gatcore.experiments.execute import inputs, provenance
from gatcore.experiments.keys import Environment, content_keys, environment
from gatcore.experiments.plan import Plan
from gatcore.experiments.trials import run_candidates
from gatcore.results.records import Run, TrialRecord, TrialRuns
from gatcore.results.tuning import settle
from gatcore.runtime import Progress, Runtime, part_of
from gatlab_store.data.results import pack_trials
from gatlab_store.data.reuse import StoredRun, stored_runs
from gatlab_store.database import Database
from gatlab_store.queue.claims import Claim
from gatlab_worker.messages import TrialsDone


class _Gap(NamedTuple):
    points: range
    trials: range
    places: tuple[int, ...]

    @property
    def runs(self) -> int:
        return len(self.points) * len(self.trials) * len(self.places)


class Shard:
    """Making one reads what is stored. A place is a candidate's position in the plan's `entries`."""

    def __init__(self, database: Database, claim: Claim, plan: Plan, ran_on: Environment) -> None:
        self._claim, self._plan, self._environment = claim, plan, ran_on
        self._chosen = claim.candidates or range(len(plan.entries))
        self._points = [(it, plan.candidates(it, self._chosen)) for it in map(plan.point, claim.points)]
        self._keys = self._make_keys(ran_on)
        every_key = {key for keys in self._keys.values() for key in keys}
        stored = {} if claim.stored is None else stored_runs(database, every_key, claim.trials, plan.keep)
        self._stored = {
            (point, trial): self._usable(stored, point, trial) if stored else {}
            for point, trial in product(claim.points, claim.trials)
        }

    @property
    def lacks_what_was_expected(self) -> bool:
        return any(len(found) < (self._claim.stored or 0) for found in self._stored.values())

    @property
    def has_gaps(self) -> bool:
        return any(len(found) < len(self._chosen) for found in self._stored.values())

    def keys(self, ran_on: Environment) -> dict[int, list[str]]:
        """By point. They change if a kernel fails its self-check after the shard was looked up."""
        return self._keys if ran_on == self._environment else self._make_keys(ran_on)

    def run(self, runtime: Runtime, progress: Progress) -> TrialsDone:
        claim, plan = self._claim, self._plan
        shared: dict[tuple[int, int], TrialRecord] = {}
        runs: dict[tuple[int, int], dict[int, Run]] = defaultdict(dict)
        for (point, trial), found in self._stored.items():
            for place, it in found.items():
                shared[point, trial], runs[point, trial][place] = {**it.shared, "point": point}, it.run
                runtime.usage.backends |= it.usage.backends
                runtime.usage.warnings |= it.usage.warnings
        gaps = list(self._gaps())
        done, total = 0, sum(gap.runs for gap in gaps)
        for gap in gaps:
            within = part_of(progress, done, gap.runs, total)
            for record, computed in run_candidates(plan, *gap, runtime, within):
                shared[record["point"], record["trial"]] = record
                runs[record["point"], record["trial"]].update(zip(gap.places, computed, strict=True))
            done += gap.runs

        packed = []
        for point, keys in self.keys(environment(runtime.device, runtime.threads)).items():
            cells = [(point, trial) for trial in claim.trials]
            trials = [TrialRuns(shared[it], [runs[it][place] for place in self._chosen]) for it in cells]
            reused = [self._stored[it] for it in cells]
            packed.append(pack_trials(plan, self._chosen, trials, keys, runtime.usage, reused))
        names = {it.model.required_layer() for _, candidates in self._points for it in candidates}
        layers = {name: version for name, version in claim.layer_versions.items() if name in names}
        return TrialsDone(packed, provenance(runtime) | inputs(plan, claim.dataset_digests, layers))

    def _make_keys(self, ran_on: Environment) -> dict[int, list[str]]:
        contents = self._claim.dataset_digests, self._claim.layer_versions
        return {it.index: content_keys(self._plan, it, its, ran_on, *contents) for it, its in self._points}

    def _usable(
        self, stored: dict[tuple[str, int], StoredRun], point: int, trial: int
    ) -> dict[int, StoredRun]:
        """By place. A run whose outputs are gone will do only while it may yet lose."""
        entries = self._plan.entries
        found = {
            place: it
            for place, key in zip(self._chosen, self._keys[point], strict=True)
            if (it := stored.get((key, trial))) and entries[place].can_judge(it.run.record)
        }
        lacking = {place for place, it in found.items() if not all(it.run.kept.values())}
        if not lacking or len(self._chosen) < len(entries):
            return found
        if len(found) == len(entries):
            _, winners = settle(found[0].shared, entries, [it.run.record for it in found.values()])
            lacking.intersection_update(winners)
        return {place: it for place, it in found.items() if place not in lacking}

    def _gaps(self) -> Iterator[_Gap]:
        """As few rectangles as is easy, since neighbouring points and trials are quicker together."""
        points = self._claim.points

        def missing(trial: int) -> list[tuple[int, ...]]:
            return [tuple(at for at in self._chosen if at not in self._stored[it, trial]) for it in points]

        for pattern, trials in groupby(self._claim.trials, missing):
            span = _span(list(trials))
            for places, some in groupby(zip(points, pattern, strict=True), lambda it: it[1]):
                if places:
                    yield _Gap(_span([point for point, _ in some]), span, places)


def _span(consecutive: list[int]) -> range:
    return range(consecutive[0], consecutive[-1] + 1)
