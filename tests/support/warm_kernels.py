"""Runs each family of compiled kernels once. It takes two processes, since numba compiles on one core."""

from concurrent.futures import ProcessPoolExecutor

import gatcore

DATA = {"n": 400, "p": 0.009, "q": 0.003, "kappa": 1}
TRAIN = {"kind": "train", "data": DATA | {"edge_kappa": 1}, "training": {"epochs": 1}}
SPECS = [
    TRAIN
    | {"recipe": "residual", "models": ["gat", {"type": "gat", "name": "edges", "edge_features": True}]},
    {"data": DATA, "models": ["gcn", "local_bayes", {"type": "gat", "self_loops": False}]},
]


def warm(spec):
    gatcore.run(spec | {"trials": 1})


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(warm, SPECS))
