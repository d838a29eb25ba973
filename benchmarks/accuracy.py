"""What the trained models reach with their default settings, on one thread.

python -m benchmarks.accuracy [citation] [dictionary] [construction] [contextual]
"""

import sys
from collections.abc import Callable
from itertools import groupby
from typing import Any

import gatcore
from benchmarks.harness import print_table
from gatcore.results.rows import ResultRow

SEEDS = 10


def _mean(row: ResultRow, metric: str) -> float:
    statistic = row["metrics"][metric]
    assert statistic and statistic["mean"] is not None
    return statistic["mean"]


def _percent(row: ResultRow) -> str:
    statistic = row["metrics"]["test_accuracy"]
    assert statistic and statistic["std"] is not None
    return f"{100 * _mean(row, 'test_accuracy'):.1f} ± {100 * statistic['std']:.1f}"


def _print_sweep(spec: dict[str, Any], cell: Callable[[ResultRow], str] = _percent) -> None:
    """A row for each point and a column for each model."""
    outcome = gatcore.run(spec)
    points = groupby(outcome.results, key=lambda row: list(row["point"].values()))
    header = [*outcome.spec["sweep"], *(model["name"] for model in outcome.spec["models"])]
    print_table(header, ([*point, *map(cell, rows)] for point, rows in points))


def citation() -> None:
    sweep = {"data.name": ["cora", "citeseer"]}
    _print_sweep({**gatcore.preset("cora"), "models": ["gat", "gatv2"], "sweep": sweep, "trials": SEEDS})


def dictionary() -> None:
    spec = gatcore.preset("dictionary-lookup")
    outcome = gatcore.run({**spec, "models": ["gatv2"], "sweep": {"data.k": range(4, 21)}, "trials": SEEDS})
    solved = [0] * len(outcome.results)
    for trial in outcome.trials:
        solved[trial["point"]] += trial["models"]["gatv2"]["metrics"]["test_accuracy"] == 1
    print_table(
        ["k", f"gatv2: seeds of {SEEDS} at 100%", "Mean epochs", "rank_reversals"],
        (
            [
                row["point"]["data.k"],
                count,
                f"{_mean(row, 'epochs'):.1f}",
                f"{_mean(row, 'rank_reversals'):.2f}",
            ]
            for row, count in zip(outcome.results, solved, strict=True)
        ),
    )
    static = {**spec, "models": spec["models"][:2], "sweep": {"data.k": [4, 10, 15, 20]}}
    _print_sweep(
        static,
        lambda row: (
            f"{_percent(row)} (train {100 * _mean(row, 'train_accuracy'):.1f}, "
            f"reversals {_mean(row, 'rank_reversals'):g})"
        ),
    )


def construction() -> None:
    def cell(row: ResultRow) -> str:
        ratio = _mean(row, "gamma_intra_mean") / _mean(row, "gamma_inter_mean")
        edges = (_mean(row, "edge_accuracy_intra") + _mean(row, "edge_accuracy_inter")) / 2
        return f"{_mean(row, 'test_accuracy'):.3f}, {edges:.2f}, {_mean(row, 'edge_auc'):.2f}, {ratio:.3g}"

    print("Test accuracy, mean edge accuracy, edge_auc, and mean intra γ over mean inter γ:\n")
    _print_sweep(gatcore.preset("learn-the-construction"), cell)


def contextual() -> None:
    data = {"source": "contextual", "n": 4000, "features": 1000, "mu": 1.2, "train_fraction": 0}
    sweep = {"data.lambda": [0, 0.4, 0.6, 1.0, 1.2, 1.5]}
    spec = {"kind": "train", "data": data, "sweep": sweep, "trials": SEEDS}
    _print_sweep(spec, lambda row: f"overlap {_mean(row, 'overlap'):.2f}")
    _print_sweep(gatcore.preset("contextual-phi"))


PARTS = {part.__name__: part for part in (citation, dictionary, construction, contextual)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
