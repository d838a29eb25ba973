"""How fast a device is, as a multiple of the speed that the estimates assume."""

import time
from typing import Any

from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_trials
from gatcore.runtime import Runtime

_RUNS = 3
# Large enough for the kernels to outweigh Python, as they do in any job whose time matters.
_NODES = {"cpu": (6_000, 2_000), "cuda": (40_000, 50_000)}


def measure_speed(device: str, trains: bool) -> float:
    """The best of a few short trials. On a CPU it counts processor time, so other work matters little."""
    device_class = device.partition(":")[0]
    plan, (cost,) = make_plan(_yardstick(_NODES[device_class][trains], trains))
    clock = time.process_time if device_class == "cpu" else time.perf_counter
    seconds = []
    for _ in range(_RUNS):
        began = clock()
        list(run_trials(plan, range(1), range(1), Runtime(device=device)))
        seconds.append(clock() - began)
    return cost.seconds_on(device_class) / min(seconds)


def _yardstick(nodes: int, trains: bool) -> dict[str, Any]:
    if not trains:
        return {"data": {"n": nodes, "p": 0.5, "q": 0.1, "kappa": 1}}
    data = {"n": nodes, "d": 64, "p": 16 / nodes, "q": 4 / nodes, "kappa": 1}
    return {"kind": "train", "data": data, "models": ["gatv2"], "training": {"epochs": 6}}
