"""The figure routes."""

import pytest

from gatcore.figures import render
from tests.support.figures import CSBM


@pytest.fixture(scope="module")
def job(service):
    return service.run({"data": CSBM, "models": ["gcn"], "sweep": {"data.q": [0.1, 0.2]}, "trials": 2})


@pytest.mark.parametrize(
    ("format", "media_type"), [("svg", "image/svg+xml"), ("png", "image/png"), ("pdf", "application/pdf")]
)
def test_a_figure_is_the_one_that_its_rows_give(service, job, format, media_type):
    figures = job["links"]["figures"]
    assert service.get(figures)["rows"][0] == {"name": "node-accuracy", "title": "Node accuracy"}
    response = service.http.get(f"{figures}/gamma-gcn.{format}")
    assert response.headers["content-type"] == media_type
    assert response.headers["content-disposition"] == f'inline; filename="{job["id"]}-gamma-gcn.{format}"'
    rows = service.rows(job["id"]), service.rows(job["id"], "attention")
    assert response.content == render("gamma-gcn", format, job["spec"], *rows)


def test_an_unknown_figure_or_format_is_answered_with_the_choices(service, job):
    missing = service.http.get(f"{job['links']['figures']}/winner.svg")
    assert missing.status_code == 404
    assert "node-accuracy" in missing.json()["detail"]
    assert "'pdf'" in service.http.get(f"{job['links']['figures']}/perfect.gif").json()["detail"]
    assert service.http.get("/jobs/nothing/figures").status_code == 404


def test_a_job_that_has_not_started_has_no_figures(service):
    job = service.submit({"data": CSBM, "device": "cuda"})
    assert service.get(f"/jobs/{job}/figures")["rows"] == []
    assert service.http.get(f"/jobs/{job}/figures/node-accuracy.svg").status_code == 404
    service.http.post(f"/jobs/{job}/cancel").raise_for_status()
