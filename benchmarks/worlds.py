"""More classes, uneven degrees, edge features and depth: speed, memory, estimates, twins and the atlas.

python -m benchmarks.worlds race|estimates|twins|atlas
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import gatcore
from benchmarks import world_peers
from benchmarks.harness import (
    format_bytes,
    format_seconds,
    in_fresh_process,
    median_seconds,
    peak_bytes,
    print_table,
    timed,
)
from benchmarks.kernels import SHARD, in_turn
from benchmarks.service import finish
from gatcore.cost import Cost
from gatcore.datasets import load_named
from gatcore.experiments.plan import Plan, make_plan
from gatcore.experiments.trials import run_trials
from gatcore.experiments.twin_fit import fit_twin
from gatcore.figures.catalogue import contest_of
from gatcore.graphs import to_csr
from gatcore.results.metrics import METRICS
from gatcore.runtime import Runtime
from tests.support.cluster import ApiProcess, environment
from tests.support.training import draw_of
from tests.support.worlds import BLOCKS, KNOWN, dataset_of

Spec = dict[str, Any]

DENSE = {"p": 0.5, "q": 0.3, "kappa": 1, "sigma": 1}
HUBS = {"classes": 5, "degree_exponent": 2.5}
POSTERIOR, EDGES = ({"type": it, "R": world_peers.GAIN} for it in ("posterior_gat", "edge_gat"))
PUBLIC = "cora", "citeseer", "cornell", "chameleon_filtered", "squirrel_filtered", "minesweeper", "tolokers"
RACES = {
    "Five classes, power law": {"data": DENSE | HUBS, "models": ["linear", "gcn", POSTERIOR]},
    "Edge features": {
        "data": DENSE | {"edge_kappa": 1, "edge_sigma": 0.1},
        "models": ["linear", "gcn", EDGES],
    },
}


def sized(spec: Spec, n: int, **data: Any) -> Spec:
    return spec | {"data": spec["data"] | {"n": n, **data}}


def prepare(spec: Spec, trials: int = 1) -> tuple[Callable[[], None], Cost]:
    plan, (cost,) = make_plan(spec | {"trials": trials})
    return lambda: deque(run_trials(plan, range(1), range(trials), Runtime()), maxlen=0).clear(), cost


def check_that_the_peer_agrees(spec: Spec) -> None:
    spec = sized(spec, 300)
    draw, record = draw_of(spec), gatcore.run(spec | {"trials": 1}).trials[0]["models"]
    targets, sources = (to_csr(draw.scene.graph).adjacency().toarray() + np.eye(300)).nonzero()
    z = draw.z if draw.z.ndim > 1 else np.stack([-draw.z, draw.z], axis=1)
    features = draw.scene.edge_features.at(targets, sources) if draw.law.edge_kappa else None
    drawn = world_peers.Drawn(
        torch.tensor(draw.scene.labels).long(),
        torch.tensor(z).float(),
        torch.tensor(targets),
        torch.tensor(sources),
        None if features is None else torch.tensor(features).float(),
    )
    for ours, theirs in zip(record.values(), world_peers.trial(drawn, DENSE["kappa"]).values(), strict=True):
        for name in {"node_accuracy", "entropy", "uniform_share"} & theirs.keys():
            np.testing.assert_allclose(theirs[name], ours["metrics"][name], rtol=1e-4, err_msg=name)


def race_one(name: str, n: int, rounds: int, **data: Any) -> list[str]:
    spec = sized(RACES[name], n, **data)
    shard, theirs = in_turn(
        prepare(spec, SHARD)[0],
        lambda: world_peers.trial(world_peers.draw(spec["data"]), DENSE["kappa"]),
        rounds=rounds,
    )
    times = [*map(format_seconds, (shard / SHARD, theirs)), f"{theirs * SHARD / shard:.0f}x"]
    return [name, f"{n:,}", f"{spec['data']['p']}, {spec['data']['q']}", *times]


def race() -> None:
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    for spec in RACES.values():
        check_that_the_peer_agrees(spec)
    cases = [(1000, 30, {}), (4000, 9, {}), (4000, 9, {"p": 0.05, "q": 0.03})]
    rows = (race_one(name, n, rounds, **data) for name in RACES for n, rounds, data in cases)
    print_table(["Trial", "n", "p, q", "gatlab", "PyTorch Geometric", "Ratio"], rows)


def measure(spec: Spec) -> list[str]:
    # Small trials of both kinds load the kernels, which are no part of a trial's cost.
    for chance in (0.5, 0.005):
        prepare(sized(spec, 500, p=chance, q=chance / 2))[0]()
    run, estimate = prepare(spec)
    tracemalloc.start()
    seconds = timed(run)
    allocated, resident = tracemalloc.get_traced_memory()[1], peak_bytes()
    tracemalloc.stop()
    seconds = median_seconds(run) if seconds < 3 else seconds
    time_columns = [format_seconds(seconds), f"{estimate.seconds / seconds:.2f}"]
    memory_columns = [format_bytes(allocated), f"{estimate.memory_bytes / allocated:.2f}"]
    return [f"{spec['data']['n']:,}", *time_columns, *memory_columns, format_bytes(resident)]


def estimates() -> None:
    hubs, edges = RACES.values()
    sparse = {"p": "25/n", "q": "15/n", "d": 64}
    deep = {
        "data": DENSE | {"sigma": 0.1},
        "models": [{"type": it, "layers": 8, "corrected": True} for it in ("gcn", "gat")],
    }
    cases = [
        ("Two classes and four models, for comparison", {"data": DENSE | {"n": 10_000, "sigma": 0.1}}),
        *((name, sized(spec, n)) for name, spec in RACES.items() for n in (1000, 10_000, 100_000)),
        ("Five classes, power law, sparse", sized(hubs, 100_000, **sparse)),
        ("Edge features, sparse", sized(edges, 100_000, **sparse)),
        ("Fifty classes", sized(hubs, 10_000, classes=50)),
        ("Eight corrected layers of `gcn` and `gat`", sized(deep, 10_000)),
        ("The same, sparse", sized(deep, 100_000, **sparse)),
        ("`spectral_gat`", {"data": DENSE | {"n": 10_000}, "models": ["spectral_gat"]}),
        ("`spectral_gat`, p = q", {"data": DENSE | {"n": 10_000, "q": 0.5}, "models": ["spectral_gat"]}),
        ("`genie`, five classes, power law", sized(hubs, 4000) | {"models": ["genie"]}),
    ]
    header = [
        "Trial",
        "n",
        "Time",
        "Estimate ÷ time",
        "Peak allocation",
        "Estimate ÷ allocation",
        "Whole process",
    ]
    print_table(header, ([name, *in_fresh_process(measure, spec)] for name, spec in cases))


def recovery(exponent: float | None, draws: int = 20) -> list[str]:
    errors = []
    for replicate in range(draws):
        twin = fit_twin(dataset_of(KNOWN | {"degree_exponent": exponent, "replicate": replicate}))
        law = make_plan({"data": {"like": "known"}}, twins=lambda name, twin=twin: twin)[0].point(0).data
        fitted = (law.degree_exponent or np.inf) / exponent if exponent else 1 + bool(law.degree_exponent)
        errors.append([law.kappa / KNOWN["kappa"] - 1, abs(law.chances / BLOCKS - 1).max(), fitted - 1])
    sizes = np.abs(errors)
    return [str(exponent or "Even degrees"), *(f"{np.median(it):.1%}, {it.max():.1%}" for it in sizes.T)]


def twin_of(name: str) -> list[str]:
    dataset, start = load_named(name), time.perf_counter()
    twin = fit_twin(dataset)
    traits = [
        f"{twin['dataset'][it]:.2f}, {twin['twin'][it]:.2f}"
        for it in ("adjusted_homophily", "clustering", "neighbours_gain")
    ]
    fitted = [f"{twin['kappa']:.3g}", str(twin["degree_exponent"] or "Even")]
    return [name, *fitted, *traits, format_seconds(time.perf_counter() - start)]


def twins() -> None:
    print_table(["Degree exponent", "κ", "Worst block", "Exponent"], map(recovery, (None, 3.5, 2.5)))
    header = [
        "Dataset",
        "κ",
        "Degree exponent",
        "Adjusted homophily",
        "Clustering",
        "Neighbours' gain",
        "Time",
    ]
    print_table(header, map(twin_of, PUBLIC))


def where_attention_wins(rows: list[Any]) -> Iterator[list[str]]:
    atlas = Plan.load(gatcore.preset("atlas"))
    contest, worlds = contest_of(atlas, atlas.model_names), []
    for linear, gcn, *others in zip(*[iter(rows)] * (len(contest.attending) + 2), strict=True):
        gains = [
            contest.gain([linear, gcn, *others], it, METRICS["node_accuracy"]) for it in contest.attending
        ]
        lead = gcn["metrics"]["node_accuracy"]["mean"] - linear["metrics"]["node_accuracy"]["mean"]
        point, degree = gcn["point"], gcn["world"]["mean_degree"]
        traits = lead, point["data.kappa"], point["data.p"] < point["data.q"] and degree < 10
        worlds.append([*traits, *(gains[0].interval or (0, 0)), *(it.mean for it in gains)])
    lead, kappa, is_sparse_and_unlike, low, high, *gains = np.array(worlds).T
    groups = {
        "All": np.isfinite(lead),
        "`gcn` leads `linear` by over 5 points": lead > 0.05,
        "The two are within 5 points": abs(lead) <= 0.05,
        "The same, and κ is from 0.3 to 2": (abs(lead) <= 0.05) & (kappa >= 0.3) & (kappa <= 2),
        "`linear` leads by over 5 points": lead < -0.05,
        "p < q, and the mean degree is below 10": is_sparse_and_unlike > 0,
    }
    for name, members in groups.items():
        shares = (f"{np.mean(it[members]):.0%}" for it in (low > 0, high < 0))
        medians = (f"{100 * np.median(it[members]):+.1f}" for it in gains)
        yield [name, f"{members.sum():,}", *shares, *medians, f"{100 * gains[0][members].max():+.1f}"]


def atlas() -> None:
    """From submission until the job has succeeded, on an embedded server with its default slots."""
    spec = gatcore.preset("atlas")
    with tempfile.TemporaryDirectory() as home, ApiProcess(Path(home, "log"), environment(home=home)) as api:
        finish(api, spec | {"sample": 20, "seed": 1})
        start, job = time.perf_counter(), finish(api, spec)
        print(f"{spec['sample']:,} worlds took {time.perf_counter() - start:.0f} s.\n")
        header = [
            "Worlds",
            "Number",
            "Ahead",
            "Behind",
            "Median gain",
            "At R = 1",
            "At R = 4",
            "Largest gain",
        ]
        print_table(header, where_attention_wins(api.rows(job)))
        Path("atlas.png").write_bytes(
            api.http.get(f"/jobs/{job}/figures/atlas.png").raise_for_status().content
        )


if __name__ == "__main__":
    parts = {it.__name__: it for it in (race, estimates, twins, atlas)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
