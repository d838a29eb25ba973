"""How often a diagnosis is right where the answer is known, and what it says of public graphs.

python -m benchmarks.diagnosis [power] [findings] [quick] [speed] [--keep FOLDER]

The first two take hours. With `--keep`, finished graphs are stored there, and a second run goes on from them.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from benchmarks.harness import format_seconds, print_table, timed
from benchmarks.known_answers import World
from gatcore.datasets import Dataset, load_named, read
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_candidates
from gatcore.results.metrics import METRICS
from gatcore.results.tuning import settle
from gatcore.runtime import Runtime, ignore_progress
from gatcore.studies.diagnose import Report, diagnose
from gatcore.studies.diagnose.comparing import SIDES
from gatcore.studies.diagnose.sentences import interval, points

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
DRAWS = 10


def _homophilous(links: float, of_five: float, nodes: int = 2000) -> list[World]:
    return [
        World("homophilous", nodes, 2, 0.5, links, 3),
        World("homophilous", nodes, 5, 1.0, of_five, 3),
    ]


def _topical(links: float, of_four: float, nodes: int = 2000) -> list[World]:
    return [World("topical", nodes, 2, 0.5, links, 4), World("topical", nodes, 4, 0.8, of_four, 3)]


# A row's draws take its worlds in turn. Those of the strong rows were set on seeds that no row uses.
ROWS: dict[str, list[World]] = {
    "Topical, strong": _topical(2, 1.3),
    "Homophilous, strong": _homophilous(1.5, 1.0),
    **{
        f"Unrelated, {classes} classes, n = {nodes:,}": [World("unrelated", nodes, classes, kappa, 0, 3)]
        for nodes in (200, 700, 2000)
        for classes, kappa in ((2, 0.5), (5, 1.0))
    },
    "Topical, weaker": _topical(1.5, 1.0),
    "Homophilous, weaker": _homophilous(1.15, 0.7),
    "Topical, strong, n = 500": _topical(2, 1.3, 500),
    "Homophilous, strong, n = 500": _homophilous(1.5, 1.0, 500),
}
SMALL_WORLDS = {
    "unrelated": World("unrelated", 300, kappa=1, random_links=3),
    "homophilous": World("homophilous", 300, links=3, random_links=1),
    "topical": World("topical", 1000, 4, kappa=0.8, links=3, random_links=6),
}


class Case(NamedTuple):
    name: str
    load: Callable[[], Dataset]
    effort: str = "standard"


def _file(*paths: str, **options: Any) -> Dataset:
    files = dict(zip(["nodes", "edges"] if paths[1:] else ["file"], paths, strict=True))
    return read(**{role: SHARED / path for role, path in files.items()}, **options)


PUBLIC = [
    *(Case(name, partial(load_named, name)) for name in ("cora", "minesweeper", "citeseer")),
    Case("cora, drawn splits", partial(_file, "gnn-benchmark/cora.npz")),
    Case("cora_ml", partial(_file, "gnn-benchmark/cora_ml.npz")),
    Case("polblogs", partial(_file, "gnn-benchmark/polblogs.npz")),
    *(Case(it, partial(load_named, it)) for it in ("chameleon_filtered", "squirrel_filtered", "cornell")),
    Case("polbooks", partial(_file, "gml/polbooks.gml", label_column="value")),
    Case("karate", partial(_file, "tables/karate-nodes.csv", "tables/karate-edges.csv", label_column="Club")),
    Case("tolokers", partial(load_named, "tolokers"), "quick"),
]


def diagnose_case(folder: Path, case: Case) -> Report:
    dataset, file = case.load(), folder / f"{case.name}.json"
    spec = {"kind": "diagnose", "data": {"source": "dataset", "name": "graph"}, "effort": case.effort}
    plan, _ = make_plan(spec, facts=lambda name: dataset.facts)
    if not file.exists():
        # No verdict depends on the ceiling, which comes last and takes a third of the time.
        entries = [it for it in plan.entries if it.model != "ceiling"]
        work = range(1), range(plan.trials), range(len(entries))
        trials = run_candidates(plan, *work, Runtime(load_dataset=lambda name: dataset), ignore_progress)
        records = [settle(shared, entries, [it.record for it in runs])[0] for shared, runs in trials]
        file.write_text(json.dumps(records))
    return diagnose(plan.spec, json.loads(file.read_text()), lambda name: dataset.facts)


def _reports(folder: Path, cases: Sequence[Case]) -> list[Report]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(partial(diagnose_case, folder), cases))


def _power_rows(folder: Path) -> Iterator[list[object]]:
    for name, worlds in ROWS.items():
        draws = [partial(worlds[seed % len(worlds)].draw, seed) for seed in range(DRAWS)]
        cases = [Case(f"{name} {seed}", draw) for seed, draw in enumerate(draws)]
        reports, cells = _reports(folder, cases), []
        for question in SIDES:
            found = [report["questions"][question] for report in reports]
            verdicts = Counter(it["verdict"] for it in found)
            cells += [
                points(mean(it["difference"] for it in found)),
                f"{verdicts['helps']} / {verdicts['hurts']}",
            ]
        yield [name, *cells, f"{mean(it['graph']['feature_edge_auc'] for it in reports):.2f}"]


def _finding_rows(folder: Path) -> Iterator[list[object]]:
    for case, report in zip(PUBLIC, _reports(folder, PUBLIC), strict=True):
        verdicts = [
            f"`{it['verdict']}` {points(it['difference'])} ({interval(it)})"
            for it in report["questions"].values()
        ]
        evidence = [report["graph"]["adjusted_homophily"], report["graph"]["feature_edge_auc"]]
        yield [
            case.name,
            f"{case.effort}, {METRICS[report['metric']].phrase.removeprefix('test ')}",
            *verdicts,
            *("–" if it is None else f"{it:.2f}" for it in evidence),
        ]


def _quick_rows(folder: Path) -> Iterator[list[object]]:
    cases = [Case(f"Small {kind}", partial(it.draw, 0), "quick") for kind, it in SMALL_WORLDS.items()]
    for case, report in zip(cases, _reports(folder, cases), strict=True):
        yield [case.name, *(report["questions"][it]["verdict"] for it in SIDES), report["advice"]["family"]]


def _speed_rows() -> Iterator[list[object]]:
    """The whole command, in an empty home: starting the service, the import, the job and the report."""
    for effort in ("quick", "standard"):
        with tempfile.TemporaryDirectory() as home:
            command = [sys.executable, "-m", "gatlab", "diagnose", "cora", "--effort", effort, "--out", home]
            environment = os.environ | {"GATLAB_HOME": home}
            run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
            yield [effort, format_seconds(timed(run))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["power", "findings", "quick", "speed"])
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    os.environ.setdefault("GATLAB_DATASET_MIRROR", str(SHARED))
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        if "power" in arguments.parts:
            columns = [heading for name in SIDES for heading in (f"`{name}`: gain", "Helps / hurts")]
            print_table([f"{DRAWS} graphs of", *columns, "`feature_edge_auc`"], _power_rows(folder))
        if "findings" in arguments.parts:
            evidence = ["Adjusted homophily", "`feature_edge_auc`"]
            print_table(
                ["Graph", "Effort and metric", *(f"`{name}`" for name in SIDES), *evidence],
                _finding_rows(folder),
            )
        if "quick" in arguments.parts:
            print_table(["Graph", *(f"`{name}`" for name in SIDES), "Advice"], _quick_rows(folder))
    if "speed" in arguments.parts:
        print_table(["Effort", "Cora"], _speed_rows())


if __name__ == "__main__":
    main()
