"""Requests a second beside two busy workers, side by side with an earlier commit.

Each side runs its own `benchmarks.service.Crowd`, on a deployment of its own, and they take turns.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.service import CROWD_COLUMNS, ROUNDS

ROOT = Path(__file__).resolve().parents[1]
RELEASE_0_1_0 = "8836131"
SIDE = """
import json, sys
from benchmarks.service import Crowd, deployment
with deployment(2, auth="on") as running:
    crowd = Crowd(*running, 1_000)
    print(flush=True)
    for _ in sys.stdin:
        crowd.run_round()
        print(flush=True)
    print(json.dumps(crowd.summary()))
"""


def start(tree: Path) -> "subprocess.Popen[str]":
    folders = os.pathsep.join(str(tree / it) for it in (".", "api", "worker", "store", "migrations"))
    options = {"cwd": tree, "env": os.environ | {"PYTHONPATH": folders}, "text": True}
    side = subprocess.Popen(
        [sys.executable, "-c", SIDE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    )
    side.stdout.readline()
    return side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default=RELEASE_0_1_0, help="a commit; by default release 0.1.0")
    commit = parser.parse_args().against
    with tempfile.TemporaryDirectory() as earlier, ExitStack() as stack:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
        sides = [stack.enter_context(start(tree)) for tree in (Path(earlier), ROOT)]
        for _ in range(ROUNDS):
            for side in sides:
                print(file=side.stdin, flush=True)
                side.stdout.readline()
        before, now = (json.loads(side.communicate()[0]) for side in sides)
    print_table(["Code", *CROWD_COLUMNS], [[commit, *before], ["This tree", *now]])
    print(f"This tree serves {now[0] / before[0]:.1f}x as many requests.")


if __name__ == "__main__":
    main()
