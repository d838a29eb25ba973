"""Edge features, twins and sampled sweeps, through the service."""

import csv
import math

import pytest

from tests.support.datasets import npz, upload
from tests.support.figures import svg_texts
from tests.support.service import problem
from tests.support.worlds import KNOWN, dataset_of

TRIALS = 50


@pytest.mark.long
def test_edge_attention_gives_the_published_curves(service, shared_reference):
    """Fountoulakis, He, Lattanzi, Perozzi, Tsitsulin and Yang (2022) ran 50 trials at each point."""
    with (shared_reference / "edge-features.csv").open() as file:
        published = list(csv.DictReader(file))
    models = [{"type": "edge_gat", "R": 1, "self_loops": False}, {"type": "gcn", "self_loops": False}]
    jobs = []
    for line in published:
        data = {name: float(line[name]) for name in ("q", "kappa", "edge_kappa")}
        data |= {"n": 400, "p": 0.4, "sigma": 0.1, "labels": "balanced"}
        jobs.append(service.submit({"data": data, "models": models, "trials": TRIALS}))
    pairs = [
        (it, row)
        for it, job in zip(published, jobs, strict=True)
        for row in service.wait(job)["results"]["rows"]
    ]
    assert len(pairs) == 60
    for line, row in pairs:
        ours, theirs, their_std = (
            row["metrics"]["node_accuracy"],
            line[row["model"]],
            line[f"{row['model']}_std"],
        )
        allowed = 4 * math.sqrt(float(their_std) ** 2 / 50 + ours["std"] ** 2 / TRIALS) + 0.0005
        assert ours["mean"] == pytest.approx(float(theirs), abs=allowed), line


def test_a_twin_of_an_upload_reports_its_fit(service):
    world = dataset_of(KNOWN | {"n": 1500})
    edges = [world.graph.indices, world.graph.targets()]
    stored = upload(service, "twinned", file=npz(x=world.features, y=world.labels, edge_index=edges))
    assert stored.status_code == 201, stored.text
    job = service.run({"data": {"like": "twinned"}, "sweep": {"data.n": [300]}, "trials": 2})
    fit = job["spec"]["data"]["fits"]["twinned"]
    assert fit["class_sizes"] == [750, 450, 300]
    assert f"The twin of 'twinned' has κ = {fit['kappa']:.3g}" in " ".join(job["results"]["rows"][0]["notes"])
    assert job["provenance"]["datasets"] == {"twinned": stored.json()["digest"]}
    (error,) = problem(service.http.post("/experiments", json={"data": {"like": "twined"}}), 422)["errors"]
    assert (error["pointer"], "'twined'" in error["detail"]) == ("/data/like", True)


def test_a_sample_of_deep_worlds_has_its_figures(service):
    spec = {
        "data": {"n": 100, "q": 0.1, "kappa": 1, "classes": 3},
        "models": ["linear", {"type": "gcn", "layers": 3}, "posterior_gat"],
        "sweep": {"data.p": {"start": 0.01, "stop": 0.5, "scale": "log"}, "data.degree_exponent": [3, None]},
        "sample": 12,
        "baseline": "posterior_gat",
        "trials": 3,
    }
    job = service.run(spec)
    assert [len(row.get("by_layer", ())) for row in job["results"]["rows"]] == [0, 4, 0] * 12
    assert [it["name"] for it in service.get(f"/jobs/{job['id']}/figures")["rows"]] == ["atlas", "worlds"]
    labels = svg_texts(service.http.get(f"/jobs/{job['id']}/figures/atlas.svg").content)
    assert {"Adjusted homophily", "Mean degree"} <= set(labels)
    deep = job["results"]["rows"][1]
    table = csv.DictReader(
        service.http.get(f"/jobs/{job['id']}/results.csv").text.lstrip("\ufeff").splitlines()
    )
    means = {it["metric"]: it["mean"] for it in table if (it["point"], it["model"]) == ("0", "gcn")}
    assert float(means["layer_2.accuracy"]) == deep["by_layer"][2]["accuracy"]["mean"]
    assert float(means["world.mean_degree"]) == deep["world"]["mean_degree"]
