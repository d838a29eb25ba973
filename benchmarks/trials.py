"""The trial that the kernel benchmarks time: the paper's four models with all summaries, on one draw."""

from collections import deque
from collections.abc import Callable

from benchmarks.harness import median_seconds
from gatcore.cost import Cost
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_trials
from gatcore.runtime import Runtime

P, Q, SIGMA, KAPPA = 0.5, 0.3, 0.1, 1.0


def prepare(n: int, p: float, q: float, runtime: Runtime, trials: int = 1) -> tuple[Callable[[], None], Cost]:
    """A function that runs the trials as a worker does, each on a new graph, and one trial's estimate."""
    data = {"n": n, "p": p, "q": q, "sigma": SIGMA, "kappa": KAPPA}
    plan, costs = make_plan({"data": data, "models": ["linear", "gcn", "gat", "mlp_gat"], "trials": trials})

    def run() -> None:
        deque(run_trials(plan, range(1), range(trials), runtime), maxlen=0)

    return run, costs[0]


def trial_seconds(n: int, p: float, q: float, runtime: Runtime, trials: int = 10) -> float:
    """The median time of a shard of `trials`, for each trial."""
    return median_seconds(prepare(n, p, q, runtime, trials)[0]) / trials
