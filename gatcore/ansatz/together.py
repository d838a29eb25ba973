"""Runs all the fixed-weight models of a trial in one pass over its graph."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from gatcore.ansatz.draws import Draw, Scene
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.graphs import CsrGraph
from gatcore.graphs.block_model import drawing_on
from gatcore.kernels import load_backend
from gatcore.kernels.interface import AttentionInput, HeadResult
from gatcore.model import Answer, Trial
from gatcore.results.attention import attention_metrics, edge_metrics
from gatcore.results.kept import pack_edges
from gatcore.results.records import KeptKind
from gatcore.runtime import Progress, part_of

# Trials go to the back end in batches of about this many nodes and stored edges: enough small ones to
# fill a GPU, and few enough on a CPU to stay in its cache.
_BATCH_SIZE = {"cuda": 250_000}
_DEFAULT_BATCH_SIZE = 8_000
_EDGES_PER_NODE = 16
"""How many stored edges count as one node of a batch."""


class _Prepared(NamedTuple):
    trial: Trial
    rules: list[tuple[FixedModel, Rule]]
    attention: AttentionInput | None


def answer_together(
    trials: Iterator[Trial], wanted: Callable[[Trial], bool], count: int, progress: Progress
) -> Iterator[tuple[Trial, list[Answer]]]:
    """Each of `count` trials, with the answers of its fixed-weight models in order, if they are `wanted`."""
    done = 0
    while batch := _next_batch(trials, wanted):
        inputs = [prepared.attention for prepared in batch if prepared.attention]
        within = part_of(progress, done, len(batch), count)
        results = iter(load_backend(batch[0].trial.runtime).attend(inputs, within) if inputs else ())
        done += len(batch)
        progress(done / count)
        for trial, rules, attention in batch:
            heads = iter(next(results) if attention else ())
            yield (
                trial,
                [_answer(it, rule, trial, list(islice(heads, len(rule.heads)))) for it, rule in rules],
            )


def _next_batch(trials: Iterator[Trial], wanted: Callable[[Trial], bool]) -> list[_Prepared]:
    batch: list[_Prepared] = []
    size = 0
    for trial in trials:
        if not wanted(trial):
            return [*batch, _Prepared(trial, [], None)]
        draw = Draw.of(trial)
        with drawing_on(trial.runtime.threads):
            rules = [(it, it.prepare(draw)) for it in trial.point.models if isinstance(it, FixedModel)]
            heads = [head for _, rule in rules for head in rule.heads]
            attention = AttentionInput(draw.scene.graph, draw.scene.labels, draw.z, heads) if heads else None
        batch.append(_Prepared(trial, rules, attention))
        graph = attention and attention.graph
        size += len(draw.z) + (len(graph.indices) // _EDGES_PER_NODE if isinstance(graph, CsrGraph) else 0)
        if size >= _BATCH_SIZE.get(trial.runtime.backend_name, _DEFAULT_BATCH_SIZE):
            break
    return batch


def _answer(model: FixedModel, rule: Rule, trial: Trial, results: Sequence[HeadResult]) -> Answer:
    heads = [
        result.summary.record(0, index, trial.sample.class_names) for index, result in enumerate(results)
    ]
    calls = results[0].summary.called_intra if results else None
    edges = edge_metrics(heads[0], calls) if calls else {}
    if not model.classifies_nodes:
        return Answer(None, {"metrics": {**edges, **rule.metrics}, "heads": []}, {})
    # Only the sign of the heads' mean matters, so their sum serves.
    output = reduce(np.add, [result.output for result in results]) if rule.output is None else rule.output
    metrics = {**edges, **(attention_metrics(heads) if heads else {}), **rule.metrics}
    kept = _kept_edges(rule, trial) if heads and trial.keeps("edges") else {}
    return Answer(
        rule.sign * output if Scene.of(trial).has_features else None,
        {"metrics": metrics, "heads": heads},
        kept,
    )


def _kept_edges(rule: Rule, trial: Trial) -> dict[KeptKind, bytes]:
    # This loads torch, which trials that keep nothing do without.
    from gatcore.kernels.reference.backend import coefficients

    sample = trial.sample
    sources, targets, gammas = zip(
        *(coefficients(sample.stored_graph, head) for head in rule.heads), strict=True
    )
    by_head = {(0, index): gamma for index, gamma in enumerate(gammas)}
    return {"edges": pack_edges(sources[0], targets[0], by_head, sample.node_ids)}
