import csv
import io
from collections import Counter
from statistics import fmean

import numpy as np
import pytest

from gatlab_api.routes.csv_tables import guard_formula
from tests.support.service import parked_spec, problem, small_spec

FORMULA = '=1+1,"x"'
SPEC = small_spec(
    models=["linear", {"type": "gcn", "name": FORMULA}, "gat"],
    sweep={"data.q": [0, 0.2], "data.kappa": [-0.0, "+sqrt(n)"]},
    baseline=FORMULA,
    keep=["edges"],
    trials=3,
)
POINTS = [{"data.q": q, "data.kappa": kappa} for q in (0, 0.2) for kappa in (-0.0, "+sqrt(n)")]


@pytest.fixture(scope="module")
def job(service):
    return service.run(SPEC)


def table(service, job, name, **query):
    response = service.http.get(job["links"][f"{name}_csv"], params=query).raise_for_status()
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    assert response.headers["content-disposition"] == f'attachment; filename="{job["id"]}-{name}.csv"'
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def number(cell):
    return float(cell) if cell else None


def test_a_finished_job_carries_its_results_in_sweep_order(service, job):
    assert job["results"] == service.get(job["links"]["results"])
    assert (job["results"]["complete"], job["results"]["next"]) == (True, None)
    expected = [(point, model) for point in POINTS for model in ("linear", FORMULA, "gat")]
    assert [(row["point"], row["model"]) for row in job["results"]["rows"]] == expected
    assert job["progress"].items() >= {"done": 12, "total": 12, "fraction": 1, "seconds_left": None}.items()
    assert job["provenance"]["backends"] == ["cpu"]
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]


def test_every_link_of_a_finished_job_answers(service, job):
    """The bundle, which draws every figure, has tests of its own."""
    links = {name: link for name, link in job["links"].items() if name != "bundle_zip"}
    tables = ["results_csv", "trials_csv", "edges_csv", "table_tex", "table_md"]
    assert {name: service.http.get(link).status_code for name, link in links.items()} == dict.fromkeys(
        ["self", "page", "results", "attention", "figures", *tables], 200
    )


@pytest.mark.parametrize("kind", ["results", "attention"])
@pytest.mark.parametrize("limit", [5, 6])
def test_pages_cover_every_row_once(service, job, kind, limit):
    pages = [service.get(f"/jobs/{job['id']}/{kind}?limit={limit}")]
    while pages[-1]["next"]:
        pages.append(service.get(pages[-1]["next"]))
    assert [len(page["rows"]) for page in pages] == {5: [5, 5, 2], 6: [6, 6]}[limit]
    assert [row for page in pages for row in page["rows"]] == service.rows(job["id"], kind)


def test_a_long_sweep_comes_in_pages_of_a_thousand(service):
    models = [{"type": "linear", "name": f"m{index}"} for index in range(30)]
    job = service.run(small_spec(models=models, sweep={"data.kappa": list(range(35))}, trials=1))
    assert len(job["results"]["rows"]) == 1000
    assert len(service.get(job["results"]["next"])["rows"]) == 50
    assert Counter(line["metric"] for line in table(service, job, "results"))["node_accuracy"] == 1050


def test_the_results_table_holds_the_numbers_of_the_rows(service, job):
    lines = iter(table(service, job, "results", raw=True))
    for index, row in enumerate(job["results"]["rows"]):
        for metric, statistic in row["metrics"].items():
            line = next(lines)
            assert (line["point"], line["model"], line["metric"]) == (str(index // 3), row["model"], metric)
            assert float(line["data.q"]) == row["point"]["data.q"]
            assert number(line["mean"]) == (statistic and statistic["mean"])
            assert number(line["ci95_high"]) == (statistic and statistic["ci95"][1])
            assert number(line["theory"]) == row["theory"].get(metric, {}).get("value")
            difference = row.get("difference", {"metrics": {}})["metrics"].get(metric)
            assert number(line["difference"]) == (difference and difference["mean"])
    assert next(lines, None) is None


def test_the_trials_average_to_the_results(service, job):
    lines = [line for line in table(service, job, "trials", raw=True) if line["metric"] == "node_accuracy"]
    for index, row in enumerate(job["results"]["rows"]):
        own = [line for line in lines if (line["point"], line["model"]) == (str(index // 3), row["model"])]
        assert [(line["trial"], line["outcome"]) for line in own] == [("0", "ok"), ("1", "ok"), ("2", "ok")]
        mean = fmean(float(line["value"]) for line in own)
        assert mean == pytest.approx(row["metrics"]["node_accuracy"]["mean"])


def test_censored_trials_are_in_both_tables(service):
    data = {"n": 200, "p": 0.5, "q": 0.1}
    job = service.run(
        small_spec(kind="threshold", data=data, models=["linear"], threshold={"kappa_max": 0.1})
    )
    trials = [line for line in table(service, job, "trials") if line["metric"] == "kappa_star"]
    assert [(line["value"], line["outcome"]) for line in trials] == [("", "censored")] * 2
    assert {line["censored"] for line in table(service, job, "results")} == {"2"}


def test_the_coefficients_into_each_node_sum_to_one(service, job):
    lines = table(service, job, "edges", raw=True)
    assert list(lines[0]) == ["point", "model", "layer", "head", "source", "target", "gamma"]
    sums = Counter()
    for line in lines:
        sums[line["point"], line["model"], line["head"], line["target"]] += float(line["gamma"])
    assert list(sums.values()) == pytest.approx([1] * (4 * 3 * 40))

    chosen = [line for line in lines if (line["point"], line["model"]) == ("2", "gat")]
    assert table(service, job, "edges", point=2, model="gat") == chosen


@pytest.mark.parametrize("name", ["results", "trials", "edges"])
def test_a_spreadsheet_finds_no_formula(service, job, name):
    lines = table(service, job, name)
    assert f"'{FORMULA}" in {line["model"] for line in lines}
    assert not [cell for line in lines for cell in line.values() if cell.startswith(("=", "+", "@"))]
    if name != "edges":
        assert {line["data.kappa"] for line in lines} == {"-0.0", "'+sqrt(n)"}


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "-", "-inf", "-1+2", "+1_0", "-1\n", "\t=1"])
def test_text_that_could_run_is_guarded(text):
    assert guard_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-5", "+1.5e-3", "-.5", "a=b", "007", "", "'quoted"])
def test_numbers_and_plain_text_are_not(text):
    assert guard_formula(text) == text


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("edges.csv?model=gta", 404, "did you mean 'gat'"),
        ("edges.csv?point=4", 404, "from 0 to 3"),
        ("weights.npz", 404, "no job of kind 'ansatz' does"),
        ("predictions.csv", 404, '"keep": ["predictions"]'),
        ("results?cursor=last", 422, "/cursor"),
    ],
)
def test_a_download_that_cannot_be_had_says_why(service, job, route, status, cause):
    assert cause in problem(service.http.get(f"/jobs/{job['id']}/{route}"), status)["detail"]


def test_a_queued_job_has_empty_tables(api):
    job = api.job(api.submit(parked_spec(keep=["edges"])))
    assert api.get(job["links"]["attention"]) == {"rows": [], "next": None, "complete": False}
    assert [table(api, job, name) for name in ("results", "trials", "edges")] == [[], [], []]


def test_kept_weights_download_without_pickle(service):
    models = [{"type": "mlp", "name": "a&b"}, {"type": "mlp", "name": "deep", "depth": 3}]
    job = service.run(
        small_spec(kind="train", models=models, training={"epochs": 2}, trials=1, keep=["weights"])
    )
    rows = service.get(job["links"]["weights"])["rows"]
    assert [(row["point"], row["model"]) for row in rows] == [(0, "a&b"), (0, "deep")]
    shallow, deep = (dict(np.load(io.BytesIO(service.http.get(row["url"]).content))) for row in rows)
    assert 0 < len(shallow) < len(deep)
    assert "?model=" in problem(service.http.get(f"/jobs/{job['id']}/weights.npz"), 422)["detail"]
