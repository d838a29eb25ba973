"""Runs `ansatz` trials: every model on one draw, in one pass over the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.kind import fixed_models
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.ansatz.scenes import Scenes
from gatcore.ansatz.sources import TwoGroupDataset
from gatcore.arrays import Floats
from gatcore.backends.interface import HeadResult, Problem
from gatcore.graphs import CsrGraph
from gatcore.kept import pack_edges
from gatcore.records import Kept, Metrics, ModelRecord, TrialOutput
from gatcore.runtime import Progress, Runtime, part_of
from gatcore.sampling import to_csr
from gatcore.specs.point import Point, Work
from gatcore.summaries import attention_metrics, edge_metrics

# Trials go to the back end in batches of about this many nodes and stored edges: enough small ones to
# fill a GPU, and few enough on a CPU to stay in its cache.
_BATCH_SIZE = {"cuda": 250_000}
_DEFAULT_BATCH_SIZE = 8_000


@dataclass(frozen=True)
class _Trial:
    point: Point
    index: int
    draw: Draw
    rules: Sequence[Rule]
    problem: Problem | None

    @property
    def size(self) -> int:
        graph = self.problem.graph if self.problem else None
        return len(self.draw.z) + (len(graph.indices) // 16 if isinstance(graph, CsrGraph) else 0)


def run(work: Work, runtime: Runtime, progress: Progress) -> Iterator[TrialOutput]:
    scenes = Scenes(runtime)
    trials = (_prepare(point, index, scenes.draw(point, index)) for point, index in work)
    done = 0
    while batch := _take(trials, _BATCH_SIZE.get(runtime.backend_name, _DEFAULT_BATCH_SIZE)):
        problems = [trial.problem for trial in batch if trial.problem]
        batch_progress = part_of(progress, done, len(batch), len(work))
        results = iter(scenes.backend.attend(problems, batch_progress) if problems else ())
        done += len(batch)
        progress(done / len(work))
        for trial in batch:
            yield _output(trial, next(results) if trial.problem else [], runtime)


def _prepare(point: Point, index: int, draw: Draw) -> _Trial:
    rules = [model.prepare(draw) for model in fixed_models(point)]
    heads = [head for rule in rules for head in rule.heads]
    problem = Problem(draw.scene.graph, draw.scene.labels, draw.z, heads) if heads else None
    return _Trial(point, index, draw, rules, problem)


def _take(trials: Iterator[_Trial], room: int) -> list[_Trial]:
    batch = []
    for trial in trials:
        batch.append(trial)
        room -= trial.size
        if room <= 0:
            break
    return batch


def _output(trial: _Trial, results: Sequence[HeadResult], runtime: Runtime) -> TrialOutput:
    remaining = iter(results)
    models = {
        model.name: _model_record(model, rule, trial.draw, list(islice(remaining, len(rule.heads))))
        for model, rule in zip(fixed_models(trial.point), trial.rules, strict=True)
    }
    kept = list(_kept_edges(trial, runtime)) if trial.index == 0 and "edges" in trial.point.keep else []
    return TrialOutput({"point": trial.point.index, "trial": trial.index, "models": models}, kept)


def _model_record(model: FixedModel, rule: Rule, draw: Draw, results: Sequence[HeadResult]) -> ModelRecord:
    heads = [result.summary.record(0, index, draw.scene.class_names) for index, result in enumerate(results)]
    calls = results[0].summary.called_intra if results else None
    edges = edge_metrics(heads[0], calls) if calls else {}
    if not model.classifies_nodes:
        return {"metrics": {**edges, **rule.metrics}, "heads": []}
    # Only the sign of the heads' mean matters, so their sum serves.
    output = reduce(np.add, [result.output for result in results]) if rule.output is None else rule.output
    attention = attention_metrics(heads) if heads else {}
    metrics = {**_node_metrics(draw, rule.sign * output), **edges, **attention, **rule.metrics}
    return {"metrics": metrics, "heads": heads}


def _node_metrics(draw: Draw, output: Floats) -> Metrics:
    correct = (output > 0) == draw.scene.labels
    if draw.scene.scored is not None:
        correct = correct[draw.scene.scored]
    if not len(correct):
        return {"node_accuracy": None, "perfect": None}
    hits = int(np.count_nonzero(correct))
    return {"node_accuracy": hits / len(correct), "perfect": float(hits == len(correct))}


def _kept_edges(trial: _Trial, runtime: Runtime) -> Iterator[Kept]:
    # This loads torch, which trials that keep nothing do without.
    from gatcore.backends.reference import coefficients

    if trial.problem is None:
        return
    data, graph = trial.point.data, to_csr(trial.problem.graph)
    node_ids = runtime.load_dataset(data.name).node_ids if isinstance(data, TwoGroupDataset) else None
    for model, rule in zip(fixed_models(trial.point), trial.rules, strict=True):
        if rule.heads and model.classifies_nodes:
            sources, targets, gammas = zip(*(coefficients(graph, head) for head in rule.heads), strict=True)
            by_head = {(0, index): gamma for index, gamma in enumerate(gammas)}
            yield Kept(
                trial.point.index, model.name, "edges", pack_edges(sources[0], targets[0], by_head, node_ids)
            )
