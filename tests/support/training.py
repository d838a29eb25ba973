"""Small `train` experiments, run in this process."""

import gatcore
from gatcore.plan import make_plan
from gatcore.runtime import Runtime
from gatcore.training.tasks import draw_task

CSBM = {"n": 120, "p": 0.3, "q": 0.1, "kappa": 2}


def spec(data=CSBM, models=("gat",), **fields):
    return {"kind": "train", "data": data, "models": models, "trials": 1, **fields}


def train(*arguments, datasets=None, **fields):
    return gatcore.run(spec(*arguments, **fields), datasets=datasets)


def means(row):
    return {name: statistic and statistic["mean"] for name, statistic in row["metrics"].items()}


def task(data, trial=0):
    point = make_plan(spec(data, None))[0].point(0)
    return draw_task(point.data, point.seed, trial, Runtime())
