"""Rows of published tables, and the scores of the recipes' defaults, on one thread.

python -m benchmarks.published LOG STUDY [--splits N]

Each finished split is appended to the file LOG, so a run that was stopped goes on where it left off.
"""

import argparse
import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import format_seconds, print_table
from gatcore import preset
from gatcore.datasets import load_named
from gatcore.experiments.own_layers import find_layers
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_trials
from gatcore.limits import Limits
from gatcore.runtime import Runtime

Spec = dict[str, Any]

NARROWING = 16
"""Platonov's networks are run so many times narrower, and with a learning rate so many times higher."""


def narrow(name: str) -> Spec:
    """One depth in place of five."""
    spec = preset(name)
    spec["models"] = [it | {"width": it["width"] // NARROWING, "depth": 5} for it in spec["models"]]
    spec["training"]["lr"] *= NARROWING
    del spec["tune"]
    return spec


def with_pyg_layers(name: str) -> Spec:
    spec, layers = preset(name), {"gcn": "pyg.GCNConv", "gat": "pyg.GATConv"}
    spec["models"] = [it | {"type": "layer", "layer": layers[it["type"]]} for it in spec["models"]]
    return spec


def by_default(dataset: str, metric: str, *models: Spec) -> Spec:
    data = {"source": "dataset", "name": dataset}
    return {"kind": "train", "recipe": "residual", "data": data, "models": list(models), "metric": metric}


LUO = ("luo-chameleon", "luo-squirrel", "luo-minesweeper")
STUDIES = {
    **{name: preset(name) for name in LUO},
    **{f"{name}-pyg": with_pyg_layers(name) for name in LUO},
    **{f"{name}-narrow": narrow(name) for name in ("platonov-minesweeper", "platonov-tolokers")},
    "recipe-minesweeper": by_default("minesweeper", "test_roc_auc", {"type": "gat"}),
    "recipe-chameleon": by_default("chameleon_filtered", "test_accuracy", {"type": "mlp"}),
    "recipe-cora": by_default(
        "cora",
        "test_accuracy",
        {"type": "gat"},
        {"type": "gatv2"},
        {"type": "layer", "layer": "pyg.GATv2Conv"},
    ),
}


def run_split(spec: Spec, split: int) -> dict[str, float]:
    dataset = load_named(spec["data"]["name"])
    plan, _ = make_plan({**spec, "trials": split + 1}, Limits(), lambda name: dataset.facts)
    runtime = Runtime(load_dataset=lambda name: dataset, load_layer=find_layers(plan.layer_names(), {})[0])
    start = time.process_time()
    (output,) = run_trials(plan, range(1), range(split, split + 1), runtime)
    (record,) = output.record["models"].values()
    return {"seconds": time.process_time() - start, "score": 100 * record["metrics"][spec["metric"]]}


def logged(log: Path, spec: Spec, split: int) -> dict[str, float]:
    key = {"spec": spec, "split": split}
    for line in log.read_text().splitlines() if log.exists() else ():
        if (entry := json.loads(line))["key"] == key:
            return dict(entry["result"])
    result = run_split(spec, split)
    with log.open("a") as file:
        print(json.dumps({"key": key, "result": result}), file=file)
    return result


def rows(log: Path, spec: Spec, splits: int) -> Iterator[list[str]]:
    for model in spec["models"]:
        results = [logged(log, {**spec, "models": [model]}, split) for split in range(splits)]
        scores = [it["score"] for it in results]
        yield [
            model.get("name") or model.get("layer") or model["type"],
            f"{statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}",
            f"{min(scores):.2f}",
            format_seconds(statistics.mean(it["seconds"] for it in results)),
        ]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("log", type=Path)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--splits", type=int, default=10, choices=range(2, 11))
    arguments = parser.parse_args()
    spec = STUDIES[arguments.study]
    header = ["Model", f"{spec['metric']}, % ± standard deviation", "Lowest", "Time of a split"]
    print_table(header, rows(arguments.log, spec, arguments.splits))


if __name__ == "__main__":
    main()
