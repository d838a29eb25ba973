import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gatcore
from gatlab import Client
from tests.support.cluster import environment
from tests.support.commands import gatlab
from tests.support.training import spec

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(service, tmp_path):
    def results(name):
        result = gatlab(service.url, "run", EXAMPLES / name, "--out", tmp_path, "--no-figures")
        assert result.exit_code == 0, result.output
        rows = json.loads((tmp_path / "results.json").read_text())
        assert all(row["model"] in result.stdout for row in rows)
        return rows

    return results


def values(rows, model, metric, statistic="mean"):
    return [row["metrics"][metric][statistic] for row in rows if row["model"] == model]


def test_every_example_has_a_test():
    names = [file.stem.replace("-", "_") for file in EXAMPLES.iterdir() if file.is_file()]
    untested = [name for name in names if f"test_{name}" not in globals()]
    assert sorted(untested) == ["people", "ties"]  # `make_people` writes them.


def test_make_people(service, tmp_path):
    subprocess.run([sys.executable, shutil.copy(EXAMPLES / "make_people.py", tmp_path)], check=True)
    files = {"nodes": "people.csv", "edges": "ties.csv"}
    assert all((tmp_path / name).read_text() == (EXAMPLES / name).read_text() for name in files.values())
    with Client(service.url) as lab:
        spec = lab.diagnosis_spec(**{role: EXAMPLES / name for role, name in files.items()})
        dataset = lab.dataset(lab.validate(spec)["spec"]["data"]["name"])
    assert (dataset["nodes"], dataset["features"], dataset["classes"]) == (1500, 8, 2)


def test_one_point(run):
    linear, *_ = run("one-point.json")
    assert linear["metrics"]["node_accuracy"]["mean"] == pytest.approx(0.841, abs=0.015)
    assert linear["difference"]["metrics"]["node_accuracy"]["mean"] < 0


def test_attention_gain(run):
    rows = run("attention-gain.yaml")
    linear, gcn, attention = (values(rows, model, "node_accuracy") for model in ("linear", "gcn", "mlp_gat"))
    assert max(attention) > max(linear + gcn)
    assert attention[-1] == pytest.approx(linear[-1], abs=0.01)


def test_threshold(run):
    rows = run("threshold.yaml")
    exact = [row["theory"]["kappa_star"]["value"] for row in rows if row["model"] == "linear"]
    # The median of nine draws has a standard error of about 0.15.
    assert values(rows, "linear", "kappa_star", "median") == pytest.approx(exact, abs=0.45)
    smaller_graph, larger_graph = values(rows, "gcn", "kappa_star", "median")
    assert larger_graph < smaller_graph


@pytest.mark.long
def test_dictionary_lookup(run, service, tmp_path):
    rows = run("dictionary-lookup.yaml")
    assert values(rows, "gat", "test_accuracy")[0] < 0.8 < values(rows, "gatv2", "test_accuracy")[0]

    saved = np.load(tmp_path / "weights/point0-model1-gatv2.npz")
    with Client(service.url) as lab:
        job = lab.job(json.loads((tmp_path / "job.json").read_text())["id"])
        weights = job.weights("gatv2")
    assert weights
    np.testing.assert_equal(weights, dict(saved))


def test_my_layers(monkeypatch):
    monkeypatch.setenv("GATLAB_LAYERS", str(EXAMPLES / "my_layers.py"))
    data = {"n": 300, "p": 0.06, "q": 0.01, "kappa": 1}
    models = [{"type": "layer", "layer": "cosine", "arguments": {"sharpness": 4}}]
    outcome = gatcore.run(spec(data, models, recipe="residual", training={"epochs": 30}))
    assert values(outcome.results, "layer", "test_accuracy")[0] > 0.9
    groups = outcome.attention[-1]["groups"]
    assert groups["intra"]["mean"] > groups["inter"]["mean"]


def test_own_graph(service, tmp_path):
    script = [sys.executable, EXAMPLES / "own_graph.py"]
    printed = subprocess.check_output(script, cwd=tmp_path, env=environment(url=service.url), text=True)
    gcn, attention = (float(line.rpartition("x")[2]) for line in printed.splitlines()[1:])
    assert gcn == pytest.approx(1, abs=0.1)
    assert attention > 2
    assert (tmp_path / "two-camps.png").read_bytes().startswith(b"\x89PNG")
