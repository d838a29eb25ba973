"""Runs the first layers of all the fixed-weight models of a trial in one pass over its graph."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from gatcore.ansatz.draws import Draw, Scene
from gatcore.ansatz.layers import Layer, all_layers, first_rule
from gatcore.ansatz.model import FixedModel, LayeredModel, Rule, depth_of
from gatcore.arrays import Floats
from gatcore.graphs import CsrGraph
from gatcore.graphs.block_model import drawing_on
from gatcore.kernels import load_backend
from gatcore.kernels.interface import AttentionInput, HeadResult
from gatcore.model import Answer, Trial
from gatcore.results.attention import attention_metrics, edge_metrics
from gatcore.results.kept import pack_edges
from gatcore.results.metrics import Predictions
from gatcore.results.records import KeptKind, Metrics, ModelRecord
from gatcore.runtime import Progress, ignore_progress, part_of

# Trials go to the back end in batches of about this many nodes and stored edges: enough small ones to
# fill a GPU, and few enough on a CPU to stay in its cache.
_BATCH_SIZE = {"cuda": 250_000}
_DEFAULT_BATCH_SIZE = 8_000
_EDGES_PER_NODE = 16
"""How many stored edges count as one node of a batch."""


class _Ready(NamedTuple):
    model: FixedModel
    draw: Draw
    rule: Rule


class _Prepared(NamedTuple):
    trial: Trial
    models: list[_Ready]
    attention: dict[Draw, AttentionInput]


def answer_together(
    trials: Iterator[Trial], wanted: Callable[[Trial], bool], count: int, progress: Progress
) -> Iterator[tuple[Trial, list[Answer]]]:
    """Each of `count` trials, with the answers of its fixed-weight models in order, if they are `wanted`."""
    done = 0
    while batch := _next_batch(trials, wanted):
        inputs = [it for prepared in batch for it in prepared.attention.values()]
        # In passes over the graph: the shared one of each trial, and then each model's later layers.
        later = sum(depth_of(it.model).layers - 1 for prepared in batch for it in prepared.models)
        within, passes = part_of(progress, done, len(batch), count), len(batch) + later
        first = part_of(within, 0, len(batch), passes)
        results = iter(load_backend(batch[0].trial.runtime).attend(inputs, first) if inputs else ())
        first(1)
        later_parts = iter([part_of(within, at, 1, passes) for at in range(len(batch), passes)])
        done += len(batch)
        for trial, models, attention in batch:
            heads = {draw: iter(next(results)) for draw in attention}
            own = (list(islice(heads.get(it.draw, ()), len(it.rule.heads))) for it in models)
            yield (
                trial,
                [_answer(it, trial, found, later_parts) for it, found in zip(models, own, strict=True)],
            )


def _next_batch(trials: Iterator[Trial], wanted: Callable[[Trial], bool]) -> list[_Prepared]:
    batch: list[_Prepared] = []
    size = 0
    for trial in trials:
        if not wanted(trial):
            return [*batch, _Prepared(trial, [], {})]
        with drawing_on(trial.runtime.threads):
            batch.append(_prepare(trial))
        graphs = (it.graph for it in batch[-1].attention.values() if isinstance(it.graph, CsrGraph))
        size += batch[-1].models[0].draw.z.size + sum(len(it.indices) // _EDGES_PER_NODE for it in graphs)
        if size >= _BATCH_SIZE.get(trial.runtime.backend_name, _DEFAULT_BATCH_SIZE):
            break
    return batch


def _prepare(trial: Trial) -> _Prepared:
    draws: dict[Scene, Draw] = {}
    models = []
    for model in trial.point.models:
        if isinstance(model, FixedModel):
            if (scene := Scene.of(trial, model.needs)) not in draws:
                draws[scene] = Draw.of(trial, model.needs)
            models.append(_Ready(model, draws[scene], first_rule(model, draws[scene])))
    heads = {
        draw: [head for it in models if it.draw is draw for head in it.rule.heads] for draw in draws.values()
    }
    return _Prepared(trial, models, {draw: draw.attention(found) for draw, found in heads.items() if found})


def _answer(ready: _Ready, trial: Trial, results: Sequence[HeadResult], later: Iterator[Progress]) -> Answer:
    (model, draw, rule), names = ready, trial.sample.class_names
    heads = [result.summary.record(0, index, names) for index, result in enumerate(results)]
    calls = results[0].summary.called_intra if results else None
    record = ModelRecord(metrics=edge_metrics(heads[0], calls) if calls else {}, heads=heads)
    if not model.classifies_nodes:
        return Answer(None, {"metrics": record["metrics"] | rule.metrics, "heads": []}, {})
    outputs, rules = [result.output for result in results], [rule]

    def attend(problem: AttentionInput) -> list[Floats]:
        (found,), layer = (
            draw.scene.backend.attend([problem], next(later, ignore_progress)),
            heads[-1]["layer"] + 1,
        )
        heads.extend(result.summary.record(layer, index, names) for index, result in enumerate(found))
        return [result.output for result in found]

    if isinstance(model, LayeredModel) and depth_of(model).needs_every_node:
        by_layer, rules = [_measure(Layer(rule, np.zeros(()), draw.z), draw, trial)], []
        for layer in all_layers(model, draw, rule, outputs, attend):
            by_layer.append(_measure(layer, draw, trial))
            rules += [layer.rule] * trial.keeps("edges")
        h = layer.h
        if draw.scene.has_features:
            record["by_layer"], record["metrics"]["class_separation"] = (
                by_layer,
                by_layer[-1]["class_separation"],
            )
    else:
        # Only the sign or the order of the heads' mean matters, so their sum serves.
        h = rule.sign * (reduce(np.add, outputs) if rule.output is None else rule.output)
    record["metrics"] |= (attention_metrics(heads) if heads else {}) | rule.metrics
    kept = _kept_edges(rules, trial) if heads and trial.keeps("edges") else {}
    return Answer(
        draw.scene.as_scores(h) if draw.scene.has_features else None, record, kept, are_logits=False
    )


def _measure(layer: Layer, draw: Draw, trial: Trial) -> Metrics:
    """The accuracy is on the nodes that the model's own is measured on."""
    scene = draw.scene
    if not scene.has_features:
        return {}
    correct = Predictions(scene.labels, scene.as_scores(layer.h)).correct
    correct = correct if trial.point.data.scores_all_nodes else correct[trial.sample.split.test]
    return {
        "accuracy": float(correct.mean()) if len(correct) else None,
        "class_separation": layer.class_separation(scene.labels),
    }


def _kept_edges(rules: Sequence[Rule], trial: Trial) -> dict[KeptKind, bytes]:
    # This loads torch, which trials that keep nothing do without.
    from gatcore.kernels.reference.backend import coefficients

    sample, gammas = trial.sample, {}
    for layer, rule in enumerate(rules):
        for index, head in enumerate(rule.heads):
            sources, targets, gamma = coefficients(sample.stored_graph, head)
            used = (sources != targets) | any(it.self_loops for it in rules[0].heads)
            gammas[layer, index] = gamma[used]
    return {"edges": pack_edges(sources[used], targets[used], gammas, sample.node_ids)}
