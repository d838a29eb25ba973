"""Training on sampled neighbourhoods: its accuracy beside full batches, and its memory on a large graph.

python -m benchmarks.sampling [cora] [tolokers] [products]
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import gatcore
from benchmarks.harness import format_bytes, format_seconds, in_fresh_process, print_table, timed
from tests.support.service import Service

TRIALS = 3
ACCURACY = {
    "cora": (
        {"models": ["gcn", "gat"], "metric": "test_accuracy"},
        [{"neighbours": [10, 10], "batch_size": 70}],
    ),
    "tolokers": (
        {"recipe": "residual", "models": [{"type": "gat", "depth": 2}]}
        | {"training": {"monitor": "roc_auc"}, "metric": "test_roc_auc"},
        [
            {"neighbours": fan_outs, "lr": lr, "epochs": 100, "patience": 30}
            for fan_outs, lr in (([15, 10], 0.01), ([50, 25], 0.01), ([50, 25], 0.003))
        ],
    ),
}

NODES, EDGES, FEATURES, CLASSES = 2_449_029, 61_859_140, 100, 47
TRAINING_NODES, VALIDATION_NODES = 196_615, 39_323
LARGE_MODELS = {"`gatv2`, 3 layers of 4 x 32": {"type": "gatv2", "heads": 4, "width": 32}}


def scores_by_model(name: str, sampling: dict[str, Any]) -> dict[str, Any]:
    spec = {
        "kind": "train",
        "data": {"source": "dataset", "name": name},
        "trials": TRIALS,
        **ACCURACY[name][0],
    }
    rows = gatcore.run(spec | {"training": spec.get("training", {}) | sampling}, threads=1).results
    return {row["model"]: row["metrics"][spec["metric"]] for row in rows}


def _accuracy_rows(name: str) -> Iterator[list[object]]:
    full = scores_by_model(name, {})
    for sampling in ACCURACY[name][1]:
        for model, sampled in scores_by_model(name, sampling).items():
            cells = [f"{100 * it['mean']:.1f} ± {100 * it['std']:.1f}" for it in (full[model], sampled)]
            difference = 100 * (sampled["mean"] - full[model]["mean"])
            yield [name, f"`{model}`", sampling, *cells, f"{difference:+.1f}"]


def write_large_graph(path: Path) -> None:
    """Of ogbn-products' sizes. Half of the edges join equal classes, and the features are weak."""
    random = np.random.default_rng(0)
    labels = np.arange(NODES) % CLASSES
    edges = random.integers(NODES - CLASSES, size=(2, EDGES))
    within = edges[:, : EDGES // 2]
    within[1] += within[0] % CLASSES - within[1] % CLASSES
    x = random.standard_normal((NODES, FEATURES), np.float32)
    x[np.arange(NODES), labels] += 1
    parts = np.digitize(random.permutation(NODES), [TRAINING_NODES, TRAINING_NODES + VALIDATION_NODES])
    masks = {f"{name}_mask": parts == index for index, name in enumerate(("train", "val", "test"))}
    np.savez(path, x=x, y=labels, edge_index=edges, **masks)


def _watched(service: Service, work: Callable[[], object]) -> list[str]:
    """The time, and the peak of all the service's processes together. A shared page counts once."""
    server, sizes, done = psutil.Process(service.popen.pid), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            with suppress(psutil.NoSuchProcess):
                sizes.append(sum(it.memory_full_info().pss for it in (server, *server.children(True))))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        return [format_seconds(timed(work)), format_bytes(max(sizes))]
    finally:
        done.set()
        watcher.join()


def _large_rows(folder: Path) -> Iterator[list[str]]:
    in_fresh_process(write_large_graph, path := folder / "products.npz")
    with (
        Service(folder / "home", max_upload_bytes=4 << 30) as service,
        path.open("rb") as file,
    ):

        def upload() -> None:
            form = {"data": {"name": "products"}, "files": {"file": file}}
            service.http.post("/datasets", **form, timeout=None).raise_for_status()

        yield [f"Importing an `.npz` of {format_bytes(path.stat().st_size)}", *_watched(service, upload)]
        for name, model in LARGE_MODELS.items():
            yield [name, *_train(service, model)]


def _wait(service: Service, job: str) -> None:
    while not service.job(job)["finished_at"]:
        time.sleep(1)


def _train(service: Service, model: dict[str, Any]) -> list[str]:
    data = {"source": "dataset", "name": "products", "scaling": "columns"}
    spec = {
        "kind": "train",
        "recipe": "residual",
        "data": data,
        "models": [model],
        "trials": 1,
        "reuse": False,
    }
    spec["training"] = {"neighbours": [10, 5, 5], "epochs": 1}
    estimate = service.http.post("/experiments/validate", json=spec).raise_for_status().json()
    job = service.submit(spec)
    measured = _watched(service, lambda: _wait(service, job))
    assert service.job(job)["status"] == "succeeded", service.job(job)["error"]
    accuracy = service.rows(job)[0]["metrics"]["test_accuracy"]["mean"]
    estimates = (
        format_seconds(estimate["estimated_seconds"]),
        format_bytes(estimate["estimated_memory_bytes"]),
    )
    return [*measured, ", ".join(estimates), f"{100 * accuracy:.1f}"]


def main(parts: list[str]) -> None:
    if names := [name for name in parts if name in ACCURACY]:
        rows = (row for name in names for row in _accuracy_rows(name))
        print_table(["Dataset", "Model", "Sampling", "Full batch", "Sampled", "Difference"], rows)
    if "products" in parts:
        with tempfile.TemporaryDirectory() as folder:
            print_table(
                ["Work", "Time", "Peak memory", "Estimates", "Test accuracy"], _large_rows(Path(folder))
            )


if __name__ == "__main__":
    main(sys.argv[1:] or [*ACCURACY, "products"])
