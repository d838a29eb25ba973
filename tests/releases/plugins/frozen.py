"""Keeping a release's plug-ins as its users wrote them, and running them on the current server."""

import os
import tomllib
from pathlib import Path
from unittest.mock import patch

from tests.releases.answers import computed_numbers
from tests.releases.graphs import upload_graphs
from tests.support.service import Service

ANSWERS_FILE = "plugins/answers.json.gz"

_EXAMPLE = Path(__file__).parents[3] / "examples" / "plugin"
_EVERY_MEMBER = Path(__file__).with_name("gatlab_every_member.py")
_MODELS = {"three_heads": "ThreeHeads", "vote": "Vote", "degrees": "Degrees"}

_CSBM = {"n": 60, "p": 0.2, "q": 0.5}
_DATASET = {"source": "dataset", "name": "splits", "one_vs_all": 1}
_FEATURELESS = {"source": "dataset", "name": "featureless"}
_JOBS = {
    "ansatz": {
        "data": _CSBM | {"kappa": 1},
        "models": ["nearest", "three_heads", {"type": "vote", "weight": "n / 30"}, "degrees"],
        "sweep": {"models.three_heads.gain": [1, 3]},
        "baseline": "nearest",
        "keep": ["edges"],
    },
    "threshold": {"kind": "threshold", "data": _CSBM, "models": ["vote", "three_heads"]},
    "dataset": {"data": _DATASET, "models": ["nearest", {"type": "three_heads", "sign": -1}]},
    "no features": {"data": _FEATURELESS, "models": ["degrees"]},
}
_REFUSED = {
    "needs csbm": {"data": _DATASET, "models": ["vote"]},
    "needs features": {"data": _FEATURELESS, "models": ["nearest"]},
    "field": {"data": _CSBM | {"kappa": 1}, "models": [{"type": "nearest", "bandwidth": 0}]},
    "check": {"data": _CSBM | {"kappa": 1}, "models": [{"type": "vote", "weight": 61}]},
    # One head's coefficients are within the limit, and three heads' are past it.
    "head_count": {"data": _CSBM | {"n": 3000, "kappa": 1}, "models": ["three_heads"], "keep": ["edges"]},
}


def freeze_plugins(release, folder):
    project = tomllib.loads((_EXAMPLE / "pyproject.toml").read_text())["project"]
    entries = project["entry-points"]["gatlab.models"]
    entries |= {name: f"{_EVERY_MEMBER.stem}:{model}" for name, model in _MODELS.items()}
    lines = ["[gatlab.models]", *(f"{name} = {target}" for name, target in entries.items())]
    release.write("plugins/entry_points.txt", "\n".join(lines) + "\n")
    # As text, so that no formatter or renaming tool brings them up to date.
    for source in (*_EXAMPLE.glob("*.py"), _EVERY_MEMBER):
        release.write(f"plugins/{source.name}.txt", source.read_text())

    with serving_plugins(release, folder) as api:
        upload_graphs(api)
        jobs = {name: spec | {"trials": 2} for name, spec in _JOBS.items()}
        recorded = {
            "jobs": {name: {"spec": spec, "numbers": run(api, spec)} for name, spec in jobs.items()},
            "refused": {name: {"spec": spec, "at": faults(api, spec)} for name, spec in _REFUSED.items()},
        }
    assert all(job["numbers"]["status"] == "succeeded" for job in recorded["jobs"].values())
    assert all(refusal["at"] for refusal in recorded["refused"].values())
    release.write_json(ANSWERS_FILE, recorded)


def install_plugins(release, folder):
    """Returns a folder in which Python finds the release's plug-ins, as it would an installed package."""
    site = folder / "site"
    distribution = site / "released_plugins-1.0.dist-info"
    distribution.mkdir(parents=True)
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: released-plugins\nVersion: 1.0\n")
    (distribution / "entry_points.txt").write_text(release.read("plugins/entry_points.txt"))
    for source in release.folder.glob("plugins/*.py.txt"):
        (site / source.stem).write_bytes(source.read_bytes())
    return site


def serving_plugins(release, folder):
    """A server for a `with` block."""
    with patch.dict(os.environ, PYTHONPATH=str(install_plugins(release, folder))):
        return Service(folder / "home", dataset_mirror=folder)


def run(api, spec):
    return computed_numbers(api, api.submit(spec))


def faults(api, spec):
    """The fields that a spec's refusal points at."""
    answer = api.http.post("/experiments/validate", json=spec).json()
    return [fault["pointer"] for fault in answer.get("errors", ())]
