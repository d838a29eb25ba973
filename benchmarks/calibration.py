"""How often intervals on a dataset miss what they claim to cover: `python -m benchmarks.calibration`.

One graph is fixed. Each repetition draws the nodes that a researcher happens to have labelled, and runs an
ordinary spec on them. The truth is the same spec's score on all the nodes that it was not trained on.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import gatcore
from benchmarks.harness import print_table
from gatcore.datasets import Dataset, load_named
from gatcore.datasets.splits import TEST, TRAIN, UNUSED, VAL
from gatcore.experiments.aggregate import final_rows
from gatcore.experiments.plan import make_plan
from gatcore.experiments.scoring import Scorer
from gatcore.experiments.trials import draw_trials
from gatcore.graphs import draw_graph, to_csr
from gatcore.model import Answer, Trial
from gatcore.results.metrics import NodeMetric
from gatcore.results.rows import ResultRow
from gatcore.runtime import Runtime, ignore_progress

NODES, FEATURES, SIGNAL = 8_000, 16, 0.6
WITHIN, ACROSS = 12 / NODES, 5 / NODES
TRAINING_NODES, TEST_NODES, LABELLED_NODES = 150, 400, 800
TRIALS, TRAINED_SEEDS, FRESH_SPLITS = 10, 200, 30

FIXED = [
    {"type": "gcn", "name": "a", "fixed": True},
    {"type": "mlp_gat", "name": "b", "fixed": True, "R": 0.3},
]
TRAINED = [
    {"type": "mlp", "name": name, "width": width, "dropout": 0.2} for name, width in [("a", 16), ("b", 4)]
]
METRICS = ["test_accuracy", "test_balanced_accuracy", "test_roc_auc"]

Statistics = dict[str, Any]
"""By the name of a metric or of its difference."""
Repetition = Callable[[np.random.Generator], tuple[Statistics, Statistics]]


def make_graph(shares: list[float]) -> Dataset:
    generator = np.random.default_rng(0)
    labels = generator.choice(len(shares), NODES, p=shares).astype(np.int32)
    means = SIGNAL * np.sqrt(2) * np.eye(len(shares), FEATURES)
    features = (means[labels] + generator.standard_normal((NODES, FEATURES))).astype(np.float32)
    graph, names = to_csr(draw_graph(labels, WITHIN, ACROSS, key=0)), list(map(str, range(len(shares))))
    return Dataset(
        np.arange(NODES).astype(str), graph, False, features, labels, names, np.empty((0, NODES), np.int8)
    )


def make_spec(models: list[Any], trials: int) -> dict[str, Any]:
    return {
        "kind": "train",
        "data": {"source": "dataset", "name": "graph", "scaling": "none"},
        "models": models,
        "baseline": models[0]["name"],
        "training": {"epochs": 15, "lr": 0.05},
        "trials": trials,
    }


def with_splits(graph: Dataset, splits: np.ndarray) -> Dataset:
    return replace(graph, splits=np.atleast_2d(splits).astype(np.int8))


def statistics_of(row: ResultRow) -> Statistics:
    parts = {"": row["metrics"], ", difference": row["difference"]["metrics"]}
    return {
        name + suffix: found[name] for name in METRICS for suffix, found in parts.items() if name in found
    }


def measure(graph: Dataset, models: list[Any], trials: int) -> Statistics:
    return statistics_of(gatcore.run(make_spec(models, trials), datasets={"graph": graph}).results[1])


def with_test_nodes(graph: Dataset, generator: np.random.Generator | None) -> Dataset:
    """One fixed training set. Without a generator, every other node is tested."""
    split, others = np.full(NODES, UNUSED), np.arange(TRAINING_NODES, NODES)
    split[:TRAINING_NODES] = TRAIN
    split[generator.choice(others, TEST_NODES, replace=False) if generator else others] = TEST
    return with_splits(graph, split)


def fixed_weights(graph: Dataset) -> Repetition:
    truth = measure(with_test_nodes(graph, None), FIXED, 1)
    return lambda generator: (measure(with_test_nodes(graph, generator), FIXED, 1), truth)


def many_seeds(graph: Dataset) -> Repetition:
    """The training set never changes, so each seed is trained once, and repetitions draw from those runs."""
    plan, _ = make_plan(make_spec(TRAINED, TRAINED_SEEDS), facts=lambda name: graph.facts)
    point, metrics = (
        plan.point(0),
        [it for it in map(plan.metrics.get, METRICS) if isinstance(it, NodeMetric)],
    )

    def trials(dataset: Dataset, count: int) -> Iterator[Trial]:
        return draw_trials([point], range(count), Runtime(load_dataset=lambda name: dataset))

    def score(dataset: Dataset, runs: Sequence[list[Answer]]) -> Statistics:
        records = []
        for trial, answers in zip(trials(dataset, len(runs)), runs, strict=True):
            scorer, pairs = Scorer(trial, metrics), zip(point.models, answers, strict=True)
            records.append(
                scorer.trial_record({it.name: scorer.model_record(it, answer) for it, answer in pairs})
            )
        return statistics_of(final_rows(plan, 0, records).results[1])

    whole = with_test_nodes(graph, None)
    runs = [
        [it.answer_trial(trial, ignore_progress) for it in point.models]
        for trial in trials(whole, plan.trials)
    ]
    truth = score(whole, runs)

    def repeat(generator: np.random.Generator) -> tuple[Statistics, Statistics]:
        seeds = generator.choice(len(runs), TRIALS)
        return score(with_test_nodes(graph, generator), [runs[seed] for seed in seeds]), truth

    return repeat


def many_splits(graph: Dataset) -> Repetition:
    """The truth is a mean over fresh splits of the same labelled nodes."""
    parts = np.repeat([TRAIN, VAL, TEST], np.array([3, 1, 1]) * LABELLED_NODES // 5)

    def repeat(generator: np.random.Generator) -> tuple[Statistics, Statistics]:
        labelled = generator.choice(NODES, LABELLED_NODES, replace=False)
        splits = np.full((TRIALS + FRESH_SPLITS, NODES), UNUSED)
        splits[:, labelled] = generator.permuted(np.tile(parts, (len(splits), 1)), axis=1)
        fresh = np.where(splits[TRIALS:] == TRAIN, TRAIN, TEST)
        found, truth = (measure(with_splits(graph, it), FIXED, len(it)) for it in (splits[:TRIALS], fresh))
        return found, truth

    return repeat


def calibrate(repeat: Repetition, repetitions: int) -> dict[str, tuple[float, float]]:
    """For each quantity, the share of intervals that miss it, and that find a gap of four standard errors.

    The gap is found when the interval excludes the value so far from the truth, on the harder side.
    """
    generator, errors = np.random.default_rng(1), defaultdict(list)
    for _ in range(repetitions):
        found, truth = repeat(generator)
        for name, statistic in found.items():
            errors[name].append(np.array([statistic["mean"], *statistic["ci95"]]) - truth[name]["mean"])
    shares = {}
    for name, rows in errors.items():
        error, low, high = np.transpose(rows)
        gap = 4 * np.sqrt(np.mean(error**2))
        shares[name] = (
            float(np.mean((low > 0) | (high < 0))),
            float(min(np.mean(low > -gap), np.mean(high < gap))),
        )
    return shares


CASES: dict[str, Callable[[], Repetition]] = {
    "nothing": lambda: fixed_weights(make_graph([0.7, 0.3])),
    "seed": lambda: many_seeds(make_graph([0.7, 0.3])),
    "split": lambda: many_splits(make_graph([0.7, 0.3])),
    "rare": lambda: many_seeds(make_graph([0.5, 0.3, 0.17, 0.02, 0.01])),
}


def narrowing() -> Iterator[list[str]]:
    """On ten published splits, more trials can only average the seeds' noise away."""
    datasets = {"chameleon_filtered": load_named("chameleon_filtered")}
    data = {"source": "dataset", "name": "chameleon_filtered", "scaling": "none"}
    spec = {
        "kind": "train",
        "data": data,
        "models": ["mlp", "gcn"],
        "baseline": "mlp",
        "training": {"epochs": 30},
    }
    few, many = (gatcore.run(spec | {"trials": trials}, datasets=datasets) for trials in (10, 200))
    mlp, gcn = (
        np.reshape([trial["models"][name]["metrics"]["test_accuracy"] for trial in many.trials], (-1, 10))
        for name in ("mlp", "gcn")
    )
    for label, values, read in [
        ("`mlp`", mlp, lambda rows: rows[0]["metrics"]),
        ("`gcn`", gcn, lambda rows: rows[1]["metrics"]),
        ("`gcn` − `mlp`", gcn - mlp, lambda rows: rows[1]["difference"]["metrics"]),
    ]:
        before, after = (np.ptp(read(outcome.results)["test_accuracy"]["ci95"]) for outcome in (few, many))
        of_seeds, of_splits = values.var(axis=0, ddof=1).mean(), values.mean(axis=0).var(ddof=1)
        share = of_seeds / (of_seeds * (1 - 1 / len(values)) + of_splits)
        allowed = np.sqrt(1 - share * (1 - 1 / len(values)))
        yield [
            label,
            f"{before:.4f}",
            f"{after:.4f}",
            f"{after / before:.2f}",
            f"{share:.0%}",
            f"{allowed:.2f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=[*CASES, "narrowing"], help=f"{', '.join(CASES)} or narrowing"
    )
    parser.add_argument("--repetitions", type=int, default=1000)
    arguments = parser.parse_args()
    print_table(
        ["Case", "Quantity", "Missed", "Gap found"],
        (
            [case, name, f"{missed:.1%}", f"{found:.1%}"]
            for case in CASES
            if case in arguments.parts
            for name, (missed, found) in calibrate(CASES[case](), arguments.repetitions).items()
        ),
    )
    if "narrowing" in arguments.parts:
        header = [
            "Test accuracy of",
            "Width, 10 trials",
            "200 trials",
            "Ratio",
            "Seeds' share",
            "Ratio that it allows",
        ]
        print_table(header, narrowing())


if __name__ == "__main__":
    main()
