"""Stops small training runs, and resumes them from their checkpoints."""

import io
import json

import numpy as np

from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_candidates
from gatcore.runtime import Runtime
from tests.support.training import spec

SMALL = {"n": 40, "p": 0.3, "q": 0.1, "kappa": 0.5}
DROPPING = {"depth": 2, "width": 4, "dropout": 0.3}
ATTENDING = {**DROPPING, "heads": 2, "attention_dropout": 0.3}
EPOCHS = 4


class Shelf:
    """Offers the same bytes to every run, and keeps those of every epoch."""

    def __init__(self, offered=None):
        self.offered, self.asked, self.saved = offered, [], []

    def load(self, run):
        self.asked.append(run)
        return self.offered

    def due(self):
        return True

    def save(self, run, data):
        assert run == self.asked[-1]
        self.saved.append(data)


def job(model, data=SMALL, **training):
    training = {"epochs": EPOCHS, "lr": 0.05, **training}
    return spec(data, [model], training=training, keep=["weights", "edges", "predictions"])


def run(raw, shelf=None, layer=None, **options):
    """All that the run gives, and the progress that it reported."""
    runtime = Runtime(load_layer=lambda name: layer, **options, **({"checkpoints": shelf} if shelf else {}))
    shares = []
    (trial,) = run_candidates(make_plan(raw)[0], range(1), range(1), range(1), runtime, shares.append)
    record, kept = trial.runs[0]
    # An archive's own bytes hold the time at which it was written.
    arrays = {
        f"{kind}/{name}": array.tobytes().hex()
        for kind, data in kept.items()
        for name, array in np.load(io.BytesIO(data)).items()
    }
    return json.dumps([record, arrays]), shares


def assert_resumes(raw, layer=None, stops=(1, 3)):
    expected, shares = run(raw, first := Shelf(), layer)
    for epoch in stops:
        resumed = Shelf(first.saved[epoch - 1])
        assert run(raw, resumed, layer) == (
            expected,
            shares[shares.index(epoch / (raw["training"]["epochs"] + 1)) :],
        )
        assert len(resumed.saved) == len(first.saved) - epoch
    return expected, first.saved
