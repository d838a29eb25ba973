"""How quickly one person's polls are answered, while another does their worst."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.hardships import HARDSHIPS, SharedLab, shared_lab, undisturbed_training
from benchmarks.harness import format_seconds, print_table
from benchmarks.service import SMALL, finish
from tests.support.faults import undisturbed

PAUSE_SECONDS = 0.02
IDLE_SECONDS = 10


def poll(port: int, path: str, headers: dict[str, str], parent: Connection) -> None:
    """In a process of its own, between each two messages from its parent."""
    while parent.recv():
        seconds, failures = [], 0
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            while not parent.poll(PAUSE_SECONDS):
                began = time.perf_counter()
                connection.request("GET", path, headers=headers)
                with connection.getresponse() as response:
                    response.read()
                seconds.append(time.perf_counter() - began)
                failures += response.status != 200
        parent.recv()
        parent.send((seconds, failures))


def measure(lab: SharedLab, hardships: dict[str, Callable[[SharedLab], str]]) -> Iterator[list[object]]:
    ours, theirs = get_context("fork").Pipe()
    arguments = lab.api.http.base_url.port, f"/jobs/{finish(lab.api, SMALL)}", lab.second, theirs
    get_context("fork").Process(target=poll, args=arguments, daemon=True).start()
    idle = None
    for name, hardship in ({"Nothing": lambda _: time.sleep(IDLE_SECONDS) or ""} | hardships).items():
        ours.send(True)
        outcome = hardship(lab)
        ours.send(True)
        seconds, failures = ours.recv()
        slow = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
        idle = idle or slow
        yield [name, outcome, len(seconds), failures, format_seconds(slow), f"{slow / idle:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[it.__name__ for it in HARDSHIPS.values()])
    only = parser.parse_args().only
    chosen = {name: it for name, it in HARDSHIPS.items() if not only or it.__name__ in only}
    undisturbed(), undisturbed_training()
    with tempfile.TemporaryDirectory() as folder, shared_lab(Path(folder)) as lab:
        header = ["Going on", "Outcome", "Polls", "Failed", "95th percentile", "Against idle"]
        print_table(header, measure(lab, chosen))


if __name__ == "__main__":
    main()
