"""Writing a job's results to a folder. No name from a user or a server decides where a file goes."""

import json
import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from gatlab.transport import FilePath, Record, Transport, route

_RESULTS_FOLDER = Path("gatlab-results")
_LONGEST_NAME = 40


class FigureFormat(StrEnum):
    PNG = "png"
    SVG = "svg"
    PDF = "pdf"


def safe_name(text: str, longest: int = _LONGEST_NAME) -> str:
    """Lower-case letters, digits, `_` and inner `-`: nothing that a shell or a path acts on."""
    return re.sub(r"\W+", "-", text.lower())[:longest].strip("-")


def save_job(transport: Transport, job: Record, folder: FilePath | None, formats: Sequence[str]) -> Path:
    here = route("jobs", job["id"])
    target = Path(folder) if folder else _RESULTS_FOLDER / _folder_name(job)
    target.mkdir(parents=True, exist_ok=True)

    _write_json(target / "job.json", {field: value for field, value in job.items() if field != "results"})
    _write_json(target / "job-spec.json", job["spec"])
    for rows in ("results", "attention"):
        _write_rows(transport, f"{here}/{rows}", target / f"{rows}.json")
    for table in ("results", "trials", "candidates", "predictions", "edges"):
        if f"{table}_csv" in job["links"]:
            transport.download(f"{here}/{table}.csv", target / f"{table}.csv")
    if "report" in job["links"]:
        _write_json(target / "report.json", transport.record("GET", f"{here}/report"))
        transport.download(f"{here}/report.html", target / "report.html")
    if "weights" in job["links"]:
        _save_weights(transport, job, target / "weights")
    if formats:
        _save_figures(transport, job, target / "figures", formats)
    return target


def _folder_name(job: Record) -> str:
    return f"{safe_name(job['name'] or '') or safe_name(job['kind'])}-{safe_name(job['id'])}"


def _write_json(file: Path, value: object) -> None:
    file.write_text(json.dumps(value, indent=2) + "\n")


def _write_rows(transport: Transport, path: str, file: Path) -> None:
    """A JSON list with a row on each line, written a page at a time."""
    with file.open("w") as output:
        output.write("[")
        for index, row in enumerate(transport.rows(path)):
            output.write((",\n" if index else "\n") + json.dumps(row))
        output.write("\n]\n")


def _save_weights(transport: Transport, job: Record, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    models = [model["name"] for model in job["spec"]["models"]]
    for row in transport.rows(route("jobs", job["id"], "weights")):
        # The model's position keeps apart names that differ only in what `safe_name` drops.
        name = f"point{row['point']}-model{models.index(row['model'])}-{row['model']}"
        transport.download(transport.own(row["url"]), folder / f"{safe_name(name)}.npz")


def _save_figures(transport: Transport, job: Record, folder: Path, formats: Sequence[str]) -> None:
    folder.mkdir(exist_ok=True)
    for row in transport.rows(route("jobs", job["id"], "figures")):
        path = route("jobs", job["id"], "figures", row["name"])
        for suffix in formats:
            transport.download(f"{path}.{suffix}", folder / f"{safe_name(row['name'], 200)}.{suffix}")
