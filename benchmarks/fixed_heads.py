"""Fixed-weight trials beside release 0.1.0's: on a large sparse graph, and for heads that are hard to band.

python -m benchmarks.fixed_heads

It takes that release from the git history. The two versions take turns, each in a process of its own.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.harness import format_seconds, print_table

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "8836131"
TIMER = """
import json, sys, time, gatcore
for line in sys.stdin:
    spec, threads = json.loads(line)
    start = time.perf_counter()
    results = gatcore.run(spec, threads=threads).results
    print(time.perf_counter() - start, results[-1]["metrics"]["node_accuracy"]["mean"], flush=True)
"""
HEADS = {
    "`mlp_gat`, R = 1": "mlp_gat",
    "`mlp_gat`, R = 100": {"type": "mlp_gat", "R": 100},
    "`mlp_gat`, R = 10⁶": {"type": "mlp_gat", "R": 1e6},
    "`oracle`": "oracle",
    "`cat`": "cat",
}


@contextmanager
def _timer(folder: Path | str) -> Iterator[Any]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", TIMER], cwd=folder, text=True, **pipes) as process:
        yield process


def _seconds(timers: list[Any], specs: list[dict[str, Any]], threads: int, rounds: int) -> list[list[float]]:
    """The medians, by spec and version."""

    def both(spec: dict[str, Any]) -> tuple[float, ...]:
        answers = []
        for timer in timers:
            print(json.dumps([spec | {"trials": 1}, threads]), file=timer.stdin, flush=True)
            answers.append(map(float, timer.stdout.readline().split()))
        seconds, accuracies = zip(*answers, strict=True)
        assert max(accuracies) - min(accuracies) < 1e-4, "the versions must get the same graph and answer"
        return seconds

    times = [[both(spec) for spec in specs] for _ in range(rounds + 1)][1:]
    return [list(map(statistics.median, zip(*of_spec, strict=True))) for of_spec in zip(*times, strict=True)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "gatcore"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        with _timer(ROOT) as ours, _timer(folder) as released:
            data, timers = {"sigma": 0.1, "kappa": 1}, [ours, released]
            sparse = {"data": data | {"n": 10**6, "p": 25e-6, "q": 15e-6}}
            sparse["models"] = ["linear", "gcn", "gat", "mlp_gat"]
            times = {threads: _seconds(timers, [sparse], threads, rounds=9)[0] for threads in (1, 2)}
            rows = (
                [it, *map(format_seconds, pair), f"{pair[1] / pair[0]:.2f}x"] for it, pair in times.items()
            )
            print_table(["Threads, sparse n = 1,000,000", "Now", "0.1.0", "Speed-up"], rows)

            specs = [
                {"data": data | {"n": 20_000, "p": 0.5, "q": 0.3}, "models": [it]} for it in HEADS.values()
            ]
            found = _seconds(timers, specs, threads=1, rounds=5)
            rows = (
                [
                    name,
                    format_seconds(now),
                    f"{now / found[0][0]:.2f}",
                    format_seconds(then),
                    f"{then / now:.1f}x",
                ]
                for name, (now, then) in zip(HEADS, found, strict=True)
            )
            print_table(["Model, dense n = 20,000", "Now", "÷ the first row", "0.1.0", "Speed-up"], rows)


if __name__ == "__main__":
    main()
