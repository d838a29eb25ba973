"""A bundle, as its reviewer uses it."""

import io
import json
import runpy
import subprocess
import sys
import zipfile
from importlib.resources import files
from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

import gatcore
from gatlab_api.routes import csv_tables
from tests.support.figures import CSBM
from tests.support.service import parked_spec, problem

HOSTILE = "=1+1'); import os #"
PLOT = files("gatlab_api.bundle") / "plot.py"
# As good as an environment without gatlab: neither it nor its heavy libraries can be imported.
WITHOUT_GATLAB = """
import runpy, sys
absent = "gatcore gatlab gatlab_api gatlab_store gatlab_worker torch numba scipy"
sys.modules.update(dict.fromkeys(absent.split()))
runpy.run_path("plot.py", run_name="__main__")
"""


def test_it_holds_all_that_a_reviewer_needs_and_its_spec_gives_the_same_numbers(service, tmp_path):
    models = [{"type": "linear", "name": HOSTILE}, "majority"]
    job = service.run({"name": HOSTILE, "data": CSBM, "models": models, "sweep": {"data.kappa": [0.5, 1]}})
    answer = service.http.get(job["links"]["bundle_zip"]).raise_for_status()
    bundle = zipfile.ZipFile(io.BytesIO(answer.content))
    figures = {f"figures/{it['name']}.pdf" for it in service.get(job["links"]["figures"])["rows"]}
    assert set(bundle.namelist()) == figures | {
        *("README.md", "plot.py", "spec.json", "provenance.json", "results.csv", "trials.csv"),
        *("table.tex", "table.md", "figure-column.pdf", "figure-page.pdf"),
    }
    assert bundle.read("plot.py") == PLOT.read_bytes()
    assert json.loads(bundle.read("provenance.json")) == job["provenance"]
    for name in ("results.csv", "table.tex"):
        assert bundle.read(name) == service.http.get(f"/jobs/{job['id']}/{name}").content
    again = service.run(json.loads(bundle.read("spec.json")) | {"reuse": False})
    assert (again["progress"]["reused"], again["results"]["rows"]) == (0, job["results"]["rows"])
    assert service.http.get(job["links"]["bundle_zip"]).content == answer.content

    bundle.extractall(tmp_path)
    subprocess.run([sys.executable, "-I", "-c", WITHOUT_GATLAB], cwd=tmp_path, check=True)
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


def test_a_job_that_has_not_succeeded_has_none_and_no_table_before_its_first_trial(service):
    job = service.http.post(f"/jobs/{service.submit(parked_spec())}/cancel").json()
    assert "bundle_zip" not in job["links"]
    assert "cancelled" in problem(service.http.get(f"/jobs/{job['id']}/bundle.zip"), 409)["detail"]
    assert "no trial" in problem(service.http.get(job["links"]["table_md"]), 422)["detail"]


@pytest.fixture
def plotted(tmp_path, monkeypatch):
    def plot(**spec):
        outcome, saved = gatcore.run({"data": CSBM, "models": ["linear", "gcn"], "trials": 6} | spec), []
        count = len(outcome.spec["models"])
        rows = [((at // count, 0), row) for at, row in enumerate(outcome.results)]
        monkeypatch.setattr(csv_tables, "keyed_rows", lambda *_: rows)
        lines = csv_tables.result_lines(
            None, SimpleNamespace(id="", spec=outcome.spec), csv_tables.guard_formula
        )
        (tmp_path / "results.csv").write_bytes(b"".join(csv_tables.csv_chunks(lines)))
        (tmp_path / "spec.json").write_text(json.dumps(outcome.spec))
        (tmp_path / "plot.py").write_bytes(PLOT.read_bytes())
        monkeypatch.setattr(sys, "argv", ["plot.py"])
        monkeypatch.setattr(Figure, "savefig", lambda figure, _: saved.append(figure))
        runpy.run_path(str(tmp_path / "plot.py"), run_name="__main__")
        saved[0].draw_without_rendering()
        return saved[0], outcome.results

    return plot


def means(rows, model):
    return [row["metrics"]["node_accuracy"]["mean"] for row in rows if row["model"] == model]


def test_the_script_draws_the_means_under_the_names_that_they_were_given(plotted):
    models = [{"type": "gcn", "name": name} for name in ("=1+1", "NA", "007", "$\\frac{$")]
    figure, rows = plotted(models=models, sweep={"data.kappa": [0.01, 0.1, 1]})
    lines = {line.get_label(): list(line.get_ydata()) for line in figure.axes[0].lines}
    for model in models:
        assert lines[model["name"]] == pytest.approx(means(rows, model["name"]), rel=1e-12)


def test_the_script_draws_two_axes_as_maps(plotted):
    figure, rows = plotted(sweep={"data.q": [0.1, 0.2], "data.kappa": [0.1, 0.5, 1]})
    assert figure.axes[1].images[0].get_array().ravel().tolist() == pytest.approx(means(rows, "gcn"))


@pytest.mark.parametrize(
    ("spec", "labels"),
    [
        ({}, ("model", "node_accuracy")),
        ({"models": [{"type": "gcn", "layers": 2}]}, ("layers", "accuracy")),
        ({"sample": 3, "sweep": {"data.kappa": {"start": 0.1, "stop": 2}}}, ("data.kappa", "node_accuracy")),
        (
            {"kind": "threshold", "data": {"p": 0.5, "q": 0.1}, "sweep": {"data.n": [20, 40]}},
            ("data.n", "kappa_star"),
        ),
    ],
)
def test_the_script_draws_every_shape_of_job(plotted, spec, labels):
    panel = plotted(**spec)[0].axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == labels
    assert panel.lines[0].get_ydata().min() > 0
