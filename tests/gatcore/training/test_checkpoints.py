import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_candidates
from gatcore.runtime import Runtime
from tests.gatcore.training.resuming import (
    ATTENDING,
    DROPPING,
    EPOCHS,
    SMALL,
    Shelf,
    assert_resumes,
    job,
    run,
)
from tests.support.training import spec


@pytest.mark.parametrize(
    "raw",
    [
        job({"type": "mlp", **DROPPING, "norm": "batch"}),
        job({"type": "gcn", **DROPPING, "block": "residual", "norm": "batch"}, monitor="roc_auc"),
        job({"type": "sage", **DROPPING, "block": "feedforward", "norm": "layer"}, optimizer="adamw"),
        job({"type": "gat", **ATTENDING}, class_weights="balanced", monitor="accuracy"),
        job({"type": "gat", **ATTENDING, "uniform": True}, SMALL | {"val_fraction": 0}),
        job({"type": "gatv2", "init": "ansatz"}),
        job({"type": "gate", **ATTENDING, "block": "residual"}),
        job({"type": "mlp_gat", **ATTENDING, "separate_self": True}),
        job({"type": "dot", **ATTENDING, "block": "feedforward", "norm": "batch"}),
        job({"type": "lcat", **ATTENDING}),
        job({"type": "gatv2", "width": 4}, {"source": "dictionary_lookup", "k": 4, "embedding": 4}),
    ],
    ids=lambda raw: raw["models"][0]["type"],
)
def test_a_run_resumes_to_the_same_bits(raw):
    expected, _ = assert_resumes(raw, stops=(2, 3, EPOCHS))
    assert run(raw)[0] == expected


def test_early_stopping_remembers_an_epoch_before_the_checkpoint():
    raw = job({"type": "mlp", "width": 32}, SMALL | {"d": 100}, epochs=100, patience=4)
    metrics = json.loads(run(raw)[0])[0]["metrics"]
    assert metrics["epochs"] == metrics["best_epoch"] + 4 < 100
    assert_resumes(raw, stops=range(1, metrics["epochs"] + 1))


def test_a_run_resumes_in_another_process(tmp_path):
    raw = job({"type": "gatv2", **ATTENDING, "norm": "batch"})
    expected, shares = run(raw, shelf := Shelf())
    (tmp_path / "checkpoint").write_bytes(shelf.saved[2])
    program = (
        "import json, sys; from tests.gatcore.training.resuming import Shelf, run;"
        "raw = json.loads(sys.argv[1]);"
        # A process's first run loads the kernels, which must not change its threads, and so its bits.
        "print(json.dumps([run(raw)[0], *run(raw, Shelf(open(sys.argv[2], 'rb').read()))]))"
    )
    command = [sys.executable, "-c", program, json.dumps(raw), tmp_path / "checkpoint"]
    output = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, check=True).stdout
    assert json.loads(output) == [expected, expected, shares[3:]]


def test_a_checkpoint_holds_only_numbers():
    run(job("gat"), shelf := Shelf())
    arrays = np.load(io.BytesIO(shelf.saved[0]), allow_pickle=False)
    assert {array.dtype.kind for array in arrays.values()} == {"f", "u"}


def test_a_run_has_its_own_name_in_any_shard():
    grids = {"sweep": {"data.q": [0.1, 0.2]}, "tune": {"models.*.width": [2, 4]}}
    plan, _ = make_plan(spec(SMALL, ["mlp", "gcn"], training={"epochs": 0}, trials=2, **grids))

    def names(points, trials, candidates):
        runtime = Runtime(checkpoints=Shelf())
        list(run_candidates(plan, points, trials, candidates, runtime, lambda share: None))
        return runtime.checkpoints.asked

    together = names(range(2), range(2), range(4))
    assert len(set(together)) == len(together) == 16
    assert names(range(1, 2), range(1, 2), range(2, 4)) == together[-2:]


def test_damaged_bytes_mean_starting_again():
    raw = job({"type": "gat", **ATTENDING})
    expected = run(raw, shelf := Shelf())
    data = shelf.saved[2]
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in (0, 200, len(data) - 40)]
    for damaged in (b"", b"nonsense", data[: len(data) // 2], data + b"\0", *flipped):
        assert run(raw, Shelf(damaged)) == expected


def test_the_bytes_of_another_run_mean_starting_again():
    raw = job("gat")
    expected = run(raw)
    others = [job("gat", lr=0.01), job("gatv2"), job("gat", SMALL | {"q": 0.2}), raw | {"seed": 1}]
    for other, options in [*((it, {}) for it in others), (raw, {"backend": "reference"})]:
        run(other, shelf := Shelf(), **options)
        assert run(raw, Shelf(shelf.saved[2])) == expected
