"""How long a job takes once its trials are stored, and whether stored trials slow a submission.

python -m benchmarks.reuse jobs|submission
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import format_seconds, print_table, timed
from benchmarks.service import SMALL, deployment, finish, grid
from gatcore.experiments.presets import preset
from tests.support.cluster import ApiProcess, environment

REUSE = {"reuse": True}
CORA = {"kind": "train", "data": {"source": "dataset", "name": "cora"}, "training": {"epochs": 20}}
TUNE = {"tune": {"training.lr": [0.003, 0.01, 0.03], "models.*.depth": [1, 2]}}
SPECS = {
    "`hard-regime`": preset("hard-regime"),
    "n = 20,000, 20 trials": {"data": {"n": 20_000, "p": 0.5, "q": 0.1, "kappa": 1}, "trials": 20},
    "3 models on Cora": CORA | {"models": ["mlp", "gcn", "gat"]},
    "2 models on Cora, 6 candidates each": CORA | TUNE | {"models": ["gcn", "gat"], "keep": ["predictions"]},
    "A quick diagnosis, n = 300": {
        "kind": "diagnose",
        "effort": "quick",
        "data": {"n": 300, "p": 0.05, "q": 0.01, "kappa": 0.5},
    },
    "12 x 12 grid, n = 100, 20 trials": grid(12) | {"trials": 20},
}


@contextmanager
def servers() -> Iterator[list[ApiProcess]]:
    with (
        tempfile.TemporaryDirectory() as home,
        ApiProcess(Path(home, "log"), environment(home=home)) as embedded,
        deployment(workers=2) as (_, shared),
    ):
        yield [embedded, shared]


def jobs() -> None:
    """From the submission to holding the results, with two slots."""

    def measure(name: str, spec: dict[str, Any]) -> list[object]:
        cells = []
        for api in apis:
            cells.append(timed(partial(finish, api, spec)))
            cells.append(statistics.median(timed(partial(finish, api, spec | REUSE)) for _ in range(5)))
            progress = api.get("/jobs?limit=1")["rows"][0]["progress"]
            assert progress["reused"] == progress["total"]
        return [name, f"{progress['runs']:,}", *map(format_seconds, cells)]

    with servers() as apis:
        header = ["Job", "Runs", "Embedded, computed", "Reused", "Postgres, computed", "Reused"]
        print_table(header, (measure(*it) for it in SPECS.items()))


def submission() -> None:
    """Each job is cancelled at once. The million trials are of the very spec that is then submitted."""
    stored = (
        SMALL | REUSE | {"models": ["gcn"], "sweep": {"data.kappa": {"start": 0.1, "stop": 2, "steps": 10}}}
    )
    specs = {
        "Another spec": stored | {"seed": 1, "trials": 10},
        "The same, with 10 trials": stored | {"trials": 10},
        "The same, with all its trials": stored | {"trials": 100_000},
    }

    def submit(api: ApiProcess, spec: dict[str, Any]) -> float:
        ids: list[str] = []
        seconds = timed(lambda: ids.append(api.submit(spec)))
        api.http.post(f"/jobs/{ids[0]}/cancel")
        while api.job(ids[0])["waiting"] or not all(map(is_idle, api.get("/workers")["rows"])):
            pass
        api.http.delete(f"/jobs/{ids[0]}")
        return seconds

    def is_idle(worker: dict[str, Any]) -> bool:
        return not worker["running"]

    def medians(api: ApiProcess) -> list[float]:
        return [statistics.median(submit(api, spec) for _ in range(9)) for spec in specs.values()]

    columns = []
    with servers() as apis:
        for api in apis:
            finish(api, SMALL)
            columns.append(medians(api))
            finish(api, stored | {"trials": 100_000})
            columns.append(medians(api))
    header = ["Submitting", "Embedded, empty", "1,000,000 trials", "Postgres, empty", "1,000,000 trials"]
    rows = zip(specs, *columns, strict=True)
    print_table(header, ([name, *map(format_seconds, seconds)] for name, *seconds in rows))


if __name__ == "__main__":
    parts = {"jobs": jobs, "submission": submission}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
