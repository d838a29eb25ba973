"""The jobs that a release leaves in its full databases. Add one when a release stores something new."""

from gatlab_store.queue import jobs, leases
from gatlab_store.queue.claims import claim_next
from tests.support.store import CPU, complete, drain, submit

CSBM = {"n": 24, "p": 0.5, "q": 0.2}
FIXED = ["linear", "gcn", "gat", "mlp_gat", "gatv2", "cat", "sign", "oracle"]
CSBM_ONLY = ["tuned_mlp_gat", "local_bayes", "genie"]
CUSTOM = {"type": "custom", "name": "My score", "score": "tanh(zi / sigma) * tanh(zj / sigma)"}


def _dataset(name, **fields):
    return {"source": "dataset", "name": name, **fields}


def _layer(layer, **options):
    heads = {} if layer in ("mlp", "gcn") else {"heads": 2}
    return {"type": layer, "width": 4, **heads, **options}


def _ansatz(data, models, **fields):
    return {"data": data, "models": models, "trials": 3, **fields}


def _threshold(models, **fields):
    return {"kind": "threshold", "data": CSBM, "models": models, "trials": 3, **fields}


def _train(data, models, **fields):
    return {"kind": "train", "data": data, "models": models, "training": {"epochs": 4}, "trials": 3, **fields}


_EVERY_LAYER = [
    *map(_layer, ("mlp", "gcn", "gat", "gatv2", "mlp_gat", "dot", "lcat")),
    _layer("gcn", name="mean", normalization="mean", bias=False),
    _layer("gatv2", name="shared", share_weights=True, residual=True, depth=3),
    _layer("lcat", name="lcat2", base="gatv2", self_loops=False),
]
_ANSATZ = _ansatz(CSBM | {"kappa": 1}, ["linear", "gcn", "mlp_gat"], baseline="gcn", keep=["edges"])
_ANSATZ_ON_DATASET = _ansatz(
    _dataset("directed/ü", one_vs_all="red"), ["linear", "gcn", "mlp_gat"], baseline="gcn", keep=["edges"]
)
_CENSORED = _threshold(["linear", "gcn", "oracle"], threshold={"kappa_max": 2}, baseline="oracle", trials=5)
_TRAIN = _train(CSBM | {"kappa": 1}, [_layer("mlp"), _layer("gatv2")], keep=["weights"])
_TRAIN_ON_DATASET = _train(
    _dataset("splits"), [_layer("gcn"), _layer("gat")], baseline="gcn", keep=["edges", "weights"]
)
_ON_SPARSE = _train(_dataset("sparse", edge_noise=0.25), [_layer("mlp"), _layer("gat")], baseline="mlp")
_ON_FEATURELESS = _train(_dataset("featureless"), [_layer("gcn")])
_CONTEXTUAL = _train(
    {"source": "contextual", "n": 60, "features": 20, "phi": 0.5}, [_layer("gcn"), "amp_bp"], trials=2
)

SUCCEEDED = {
    "every fixed model": _ansatz(
        CSBM | {"kappa": 1}, [*FIXED, *CSBM_ONLY, "bayes_edge", CUSTOM], baseline="gcn", keep=["edges"]
    ),
    "ansatz grid": _ansatz(
        {"n": 24, "p": 0.5, "q": "p / 2"},
        ["linear", "mlp_gat"],
        sweep={
            "data.kappa": {"start": 0.5, "stop": 2, "steps": 2, "scale": "log"},
            "models.mlp_gat.R": [1, 9],
        },
        baseline="linear",
        tags=["grid", "old"],
    ),
    "ansatz on a dataset": _ANSATZ_ON_DATASET,
    "ansatz on splits": _ansatz(
        _dataset("splits", one_vs_all=1), ["linear", "gat"], sweep={"data.shift": [0.5, 2]}, baseline="linear"
    ),
    "ansatz without features": _ansatz(_dataset("featureless"), ["gcn"], keep=["edges"]),
    "censored threshold": _CENSORED,
    "threshold sweep": _threshold(["linear", "mlp_gat"], sweep={"threshold.criterion": [0.8, 0.9]}),
    "every layer": _train(
        _dataset("directed/ü"), _EVERY_LAYER, baseline="gcn", keep=["edges", "weights"], trials=2
    ),
    "train on splits": _TRAIN_ON_DATASET,
    "train on sparse features": _ON_SPARSE,
    "train without features": _ON_FEATURELESS,
    "train from the ansatz": _train(
        CSBM, [_layer("mlp_gat", init="ansatz", heads=1)], sweep={"data.kappa": [1, 2]}, keep=["weights"]
    ),
    "dictionary lookup": _train(
        {"source": "dictionary_lookup", "k": 4, "embedding": 4},
        [_layer("gatv2")],
        training={"epochs": 1},
        keep=["weights"],
        trials=1,
    ),
    "contextual": _CONTEXTUAL,
    "diverged": _train(CSBM | {"kappa": 1}, [_layer("mlp")], training={"epochs": 4, "lr": 1e9}),
}
FAILED = {"ansatz": _ANSATZ, "threshold": _CENSORED, "train": _TRAIN, "train on a dataset": _ON_SPARSE}
HALF_FINISHED = {
    "ansatz on a dataset": _ANSATZ_ON_DATASET,
    "threshold": _CENSORED,
    "train on a dataset": _TRAIN_ON_DATASET,
}
QUEUED = {
    "every fixed model": SUCCEEDED["every fixed model"],
    "ansatz on splits": SUCCEEDED["ansatz on splits"],
    "threshold": SUCCEEDED["threshold sweep"],
    "every layer": SUCCEEDED["every layer"],
    "train without features": _ON_FEATURELESS,
    "contextual": _CONTEXTUAL,
}


def add_jobs(database):
    """Takes a worker's steps one at a time, since a real worker cannot be stopped at a chosen trial."""
    for name, spec in SUCCEEDED.items():
        submit(database, spec | {"name": name})
    drain(database)
    retried = _start(database, _ANSATZ | {"name": "cancelled, then retried"}).job_id
    jobs.cancel(database, retried)
    jobs.retry(database, retried, "ada")
    drain(database)

    for name, spec in FAILED.items():
        leases.fail(database, _start(database, spec | {"name": f"failed: {name}"}), "out of memory")
    for name, spec in HALF_FINISHED.items():
        _start(database, spec | {"name": f"half-finished: {name}"})
    for name, spec in QUEUED.items():
        submit(database, spec | {"name": f"queued: {name}"})


def _start(database, spec):
    """Finishes a new job's first two trials, and returns the claim on its third."""
    # With trials this long, each is a shard of its own.
    job_id = submit(database, spec, trial_seconds=5)
    for _ in range(2):
        complete(database, claim_next(database, CPU))
    claim = claim_next(database, CPU)
    assert (claim.job_id, claim.trials) == (job_id, range(2, 3))
    return claim
