"""The figure routes."""

import asyncio
import warnings
from bisect import bisect_left
from types import SimpleNamespace

import pytest

from gatcore.experiments.plan import Plan
from gatcore.figures import View, render
from gatlab_api.routes import figures as figures_route
from gatlab_store import tables
from gatlab_store.queries import PAGE_ROWS, Page, get_job
from gatlab_store.queue.jobs import delete_final
from tests.support.figures import CSBM, threshold_job
from tests.support.service import small_spec
from tests.support.store import drain, submit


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


@pytest.mark.parametrize("step", [1, -1])
def test_a_large_job_is_listed_from_a_sample_of_its_whole_sweep(monkeypatch, step):
    sizes = list(range(20, 10_020))[::step]
    early, late = (
        threshold_job(lambda *_, it=censored: range(it), sweep={"data.n": [20]}) for censored in (9, 0)
    )
    rows = {
        (point, position): row | {"point": {"data.n": n}}
        for point, n in enumerate(sizes)
        for position, row in enumerate((late if 7000 < n < 7500 else early).results)
    }
    keys, read = list(rows), []
    for row in rows.values():
        if 7000 < row["point"]["data.n"] < 7500:
            row["metrics"] = row["metrics"] | {"kappa_ratio": row["metrics"]["kappa_star"]}

    def row_page(database, job_id, kind, start=(0, 0), limit=PAGE_ROWS):
        found = keys[bisect_left(keys, start) :][: limit + 1] if kind == "results" else []
        read.extend(found)
        return Page([rows[key] for key in found[:limit]], found[limit] if len(found) > limit else None)

    monkeypatch.setattr(figures_route, "row_page", row_page)
    monkeypatch.setattr(figures_route, "stored_plan", lambda _, job: Plan.load(job.spec))
    job = SimpleNamespace(id="", kind="ansatz", spec=early.spec | {"sweep": {"data.n": sizes}})
    names = [figure["name"] for figure in figures_route.job_figures(job, None)]
    assert names == ["kappa-star", "difference", "kappa-ratio"]
    assert len(read) < len(rows) / 10


def test_a_finished_figure_is_drawn_once_in_each_form_and_goes_with_its_job(database, monkeypatch):
    job_id, drawings = submit(database, small_spec()), []

    async def errand(lane, work):
        return work(database)

    def draw(job, name, format, view, _):
        drawings.append(name)
        if name == "lacks a font":
            warnings.warn("Glyph 20013 missing from font(s) DejaVu Sans.", stacklevel=1)
        return repr((name, format, view)).encode()

    def ask_twice(name, view=View()):  # noqa: B008
        drawings.clear()
        for _ in range(2):
            drawing = figures_route.drawn(database, get_job(database, job_id), name, "pdf", view, errand)
            assert asyncio.run(drawing) == repr((name, "pdf", view)).encode()
        return len(drawings)

    monkeypatch.setattr(figures_route, "_draw", draw)
    assert ask_twice("while it runs") == 2
    drain(database)
    assert [ask_twice("a"), ask_twice("a"), ask_twice("a", View.of("page")), ask_twice("lacks a font")] == [
        1,
        0,
        1,
        2,
    ]
    monkeypatch.setattr(figures_route, "software_digest", lambda: "upgraded")
    assert ask_twice("a") == 1
    delete_final(database, job_id)
    with database.read() as connection:
        assert connection.execute(tables.figures.select()).all() == []
