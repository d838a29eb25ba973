"""Small `train` experiments, run in this process."""

import gatcore
from gatcore.ansatz.draws import Draw
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import draw_trials
from gatcore.runtime import Runtime

CSBM = {"n": 120, "p": 0.3, "q": 0.1, "kappa": 2}


def spec(data=CSBM, models=("gat",), **fields):
    return {"kind": "train", "data": data, "models": models, "trials": 1, **fields}


def train(*arguments, datasets=None, **fields):
    return gatcore.run(spec(*arguments, **fields), datasets=datasets)


def means(row):
    return {name: statistic and statistic["mean"] for name, statistic in row["metrics"].items()}


def trial_of(spec, index=0):
    (trial,) = draw_trials([make_plan(spec)[0].point(0)], range(index, index + 1), Runtime())
    return trial


def sample_of(data):
    return trial_of(spec(data, None)).sample


def draw_of(spec, index=0):
    """What the fixed-weight models see."""
    return Draw.of(trial_of(spec, index), "classes")
