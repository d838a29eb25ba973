"""Runs trials: draws each one's sample, asks every candidate for its answer, and scores the answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gatcore.ansatz.model import FixedModel
from gatcore.ansatz.together import answer_together
from gatcore.errors import spec_error
from gatcore.experiments.kinds import KINDS
from gatcore.experiments.plan import Plan
from gatcore.experiments.scoring import Scorer
from gatcore.model import Point, Trial
from gatcore.results.metrics import NodeMetric
from gatcore.results.records import Kept, ModelRecord, Run, TrialOutput, TrialRuns
from gatcore.results.tuning import Entry, settle
from gatcore.runtime import Progress, Runtime, ignore_progress, part_of
from gatcore.sources.dataset import DatasetSource


def run_trials(
    plan: Plan, points: range, trials: range, runtime: Runtime, progress: Progress = ignore_progress
) -> Iterator[TrialOutput]:
    """Every pair of a point and a trial. Trials come outermost, so points can share that trial's graph.

    This is the door to the heavy half: iterating loads numba or torch.
    """
    entries = plan.entries
    for shared, runs in run_candidates(plan, points, trials, range(len(entries)), runtime, progress):
        record, winners = settle(shared, entries, [run.record for run in runs])
        kept = [
            Kept(shared["point"], entries[at].model, kind, data, shared["trial"])
            for at in winners
            for kind, data in runs[at].kept.items()
        ]
        yield TrialOutput(record, kept)


def run_candidates(
    plan: Plan, points: range, trials: range, chosen: Sequence[int], runtime: Runtime, progress: Progress
) -> Iterator[TrialRuns]:
    """Like `run_trials`, but only for these places of `plan.entries`, and without choosing among them."""
    return runtime.usage.record(_runs(plan, points, trials, chosen, runtime, progress))


def _runs(
    plan: Plan, points: range, trials: range, chosen: Sequence[int], runtime: Runtime, progress: Progress
) -> Iterator[TrialRuns]:
    count, entries = len(points) * len(trials), [plan.entries[at] for at in chosen]
    resolved = [plan.point(index) for index in points]
    candidates = {point.index: plan.candidates(point, chosen) for point in resolved}
    resolved = [replace(point, models=[it.model for it in candidates[point.index]]) for point in resolved]
    metrics = [it for it in plan.metrics.values() if isinstance(it, NodeMetric)]
    fixed = [at for at, model in enumerate(resolved[0].models) if isinstance(model, FixedModel)]
    periods = {point.index: _period(point, runtime) for point in resolved}

    def is_new(trial: Trial) -> bool:
        period = periods[trial.point.index]
        return bool(fixed) and (period is None or trial.index < trials.start + period)

    # Beside any other model, the fixed-weight ones take no time worth reporting.
    shown = progress if len(fixed) == len(chosen) else ignore_progress
    repeated: dict[tuple[int, int], dict[int, Run]] = {}
    for done, (trial, together) in enumerate(
        answer_together(draw_trials(resolved, trials, runtime), is_new, count, shown)
    ):
        point, period = trial.point, periods[trial.point.index]
        known = repeated.setdefault((point.index, trial.index % period), {}) if period else {}
        scorer, answers, runs = Scorer(trial, metrics), dict(zip(fixed, together, strict=False)), []
        for at, candidate in enumerate(candidates[point.index]):
            if at in known:
                runs.append(known[at])
                continue
            if at not in answers:
                within = part_of(progress, done * len(chosen) + at, 1, count * len(chosen))
                own = replace(trial, point=candidate.seen_from(point), candidate=chosen[at])
                answers[at] = candidate.model.answer_trial(own, within)
                within(1)
            answer = answers.pop(at)
            record, kept = scorer.model_record(candidate.model, answer), scorer.kept_outputs(answer)
            _check_comparable(record, entries[at], trial)
            runs.append(Run(record, kept))
            if period and not candidate.model.varies_with_seed:
                # The answer's own outputs belong to trial 0 alone.
                known[at] = Run(
                    record, {name: data for name, data in kept.items() if name not in answer.kept}
                )
            runtime.run_ended()
        yield TrialRuns(scorer.trial_record({}), runs)


def _check_comparable(record: ModelRecord, entry: Entry, trial: Trial) -> None:
    if not entry.can_judge(record):
        cause = "its validation nodes do not define it; choose another `metric`"
        raise spec_error(
            "/tune",
            f"trial {trial.index} has no {entry.criterion} to tune by, because "
            + (cause if trial.sample.split.val.any() else "its split has no validation nodes"),
        )


def _period(point: Point, runtime: Runtime) -> int | None:
    """After how many trials the samples repeat. A model that ignores the seed then repeats its answers."""
    data = point.data
    return (
        data.size(runtime.load_dataset(data.name).facts).distinct_samples
        if isinstance(data, DatasetSource)
        else None
    )


def draw_trials(points: Sequence[Point], trials: range, runtime: Runtime) -> Iterator[Trial]:
    """Neighbouring points share a sample where only fields that rescale it tell them apart."""
    laws = [
        {name: value is None if name in point.data.rescaling else value for name, value in point.data}
        for point in points
    ]
    for index in trials:
        previous = None
        for point, law in zip(points, laws, strict=True):
            if law != previous or not KINDS[point.kind].shares_samples:
                sample = point.data.draw(point.seed, index, runtime.load_dataset)
                shared: dict[str, object] = {}
            previous = law
            yield Trial(point, index, sample, runtime, shared)
