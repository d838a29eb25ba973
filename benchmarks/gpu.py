"""The kernels' tests on a real card, then the speed of trials, of a layer and of whole networks.

python -m benchmarks.gpu [tests | speed]

With TRITON_INTERPRET=1 it needs no card: the same code then runs on the processor, at toy sizes.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import torch

from benchmarks import networks
from benchmarks.harness import format_bytes, format_seconds, median_seconds, peak_bytes, print_table, timed
from benchmarks.training import LAYER_CASES, LayerCase, layer_step
from benchmarks.trials import P, Q, prepare, trial_seconds
from gatcore.datasets import load_named
from gatcore.experiments.execute import check_device
from gatcore.model import Trial
from gatcore.runtime import Runtime
from gatcore.training.torch_state import seeded_torch

ROOT = Path(__file__).resolve().parents[1]
CHECKS = "tests/gatcore/kernels/cuda/kernel_checks.py"

ON_CARD = os.environ.get("TRITON_INTERPRET") != "1"
RUNTIME = Runtime("cuda" if ON_CARD else "cpu", backend="cuda")
LARGE_NODES, RACE_NODES, RACE_TRIALS = (1_000_000, 10_000, 10) if ON_CARD else (8, 64, 1)
LAYERS = LAYER_CASES if ON_CARD else [LayerCase(nodes=4, degree=1, heads=2, width=4)]
TOY_NETWORK = networks.Case("A toy", networks.random_graph(6, 3, 2, 2), "gatv2", depth=1, heads=1, width=2)
NETWORKS = list(networks.CASES.values()) if ON_CARD else [TOY_NETWORK]

Row = list[object]


def _finished(work: Callable[[], object]) -> Callable[[], None]:
    """A call returns as soon as its kernels are queued, so timing must wait for the card."""

    def run() -> None:
        work()
        torch.get_device_module(RUNTIME.device).synchronize()

    return run


def _seconds_and_bytes(work: Callable[[], object], clock: Callable[..., float]) -> tuple[float, int]:
    """The time by `clock`, and the most card memory that the work held at once."""
    if ON_CARD:
        torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return clock(_finished(work)), torch.cuda.max_memory_allocated() - before


def _large_rows() -> Iterator[Row]:
    compile_kernels, _ = prepare(8, P, Q, RUNTIME)
    compile_kernels()
    run, estimate = prepare(LARGE_NODES, P, Q, RUNTIME)
    seconds, size = _seconds_and_bytes(run, timed)
    times = format_seconds(seconds), format_seconds(estimate.gpu_seconds or 0)
    yield [f"n = {LARGE_NODES:,}", *times, format_bytes(size), format_bytes(peak_bytes())]


def _race_rows() -> Iterator[Row]:
    from benchmarks import peers

    def trial(peer: Callable[..., object]) -> None:
        peer(*peers.draw(RACE_NODES, RUNTIME.device))

    ours = trial_seconds(RACE_NODES, P, Q, RUNTIME, RACE_TRIALS)
    for name, peer in [("PyTorch Geometric", peers.geometric_trial), ("Dense torch", peers.dense_trial)]:
        theirs = median_seconds(_finished(partial(trial, peer)))
        yield [name, format_seconds(ours), format_seconds(theirs), f"{theirs / ours:.1f}x"]


def _measure_layer(case: LayerCase, peer: bool) -> tuple[float, int]:
    """Sorting the edges counts towards the memory. The workspace that cuBLAS takes once does not."""
    layer_step(case._replace(nodes=4), peer, RUNTIME.device)()
    return _seconds_and_bytes(layer_step(case, peer, RUNTIME.device), median_seconds)


def _layer_rows(with_peer: bool) -> Iterator[Row]:
    for case in LAYERS:
        ours, our_bytes = _measure_layer(case, peer=False)
        beside = ["-"] * 3
        if with_peer:
            theirs, their_bytes = _measure_layer(case, peer=True)
            beside = [format_seconds(theirs), format_bytes(their_bytes), f"{theirs / ours:.1f}x"]
        yield [case, format_seconds(ours), format_bytes(our_bytes), *beside]


def _network_rows(with_peer: bool) -> Iterator[Row]:
    for case in NETWORKS:
        trial = networks.trial_of(case, replace(RUNTIME, load_dataset=load_named))
        # Compiling for the processor would take minutes, and check nothing about a card.
        peers = ["eager", *["compiled"] * ON_CARD] * with_peer
        with seeded_torch(trial):
            ours, floor, *theirs = (_measure_epoch(trial, name) for name in ("gatlab", "floor", *peers))
        assert ours and floor
        fastest = min((it[0] for it in theirs if it), default=None)
        cells = [networks.describe(it) for it in (ours, *theirs)] + ["-"] * (2 - len(theirs))
        yield [case, *cells, f"{fastest / ours[0]:.1f}x" if fastest else "-", format_seconds(floor[0])]


def _measure_epoch(trial: Trial, contender: str) -> tuple[float, int] | None:
    try:
        return _seconds_and_bytes(networks.CONTENDERS[contender](trial), median_seconds if ON_CARD else timed)
    except torch.OutOfMemoryError:
        return None


def _print_speeds() -> None:
    print(f"One trial with p = {P}, q = {Q}.\n")
    print_table(["Four-model trial", "Time", "Estimate", "Card memory", "Host memory"], _large_rows())
    with_peer = find_spec("torch_geometric") is not None
    if with_peer:
        print(f"Against PyTorch Geometric, on that trial at n = {RACE_NODES:,}.\n")
        print_table(["Peer", "gatlab", "Peer's time", "Speed-up"], _race_rows())
    else:
        print("The comparisons are skipped, because torch-geometric is not installed.\n")
    print("Against GATv2Conv, forward and backward.\n")
    header = ["GATv2 layer", "gatlab", "Memory", "GATv2Conv", "Its memory", "Speed-up"]
    print_table(header, _layer_rows(with_peer))
    print("An epoch of a residual network, with the card's memory.\n")
    print_table(
        ["Network", "gatlab", "Eager PyG", "Compiled PyG", "Speed-up", "Floor"], _network_rows(with_peer)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["tests", "speed"], help="by default, both")
    part = parser.parse_args().part
    try:
        check_device(RUNTIME.device)
    except RuntimeError as error:
        sys.exit(str(error))
    card = torch.cuda.get_device_name() if ON_CARD else "Triton's interpreter, whose figures mean nothing"
    print(f"{card}; torch {torch.__version__}, Triton {version('triton')}\n", flush=True)
    if part != "speed":
        tests = subprocess.run([sys.executable, "-m", "pytest", "--noconftest", "-q", CHECKS], cwd=ROOT)
        if tests.returncode:
            sys.exit(tests.returncode)
    if part != "tests":
        _print_speeds()


if __name__ == "__main__":
    main()
