"""A diagnosis through the command line, the client, the API and the browser. They share one job."""

import io
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from gatlab import Client, UsageError
from tests.support.browser import allow_figure
from tests.support.commands import gatlab
from tests.support.datasets import upload
from tests.support.service import problem, small_spec

QUESTIONS = ["Does the graph help?", "Does attention help?", "Is dynamic attention needed?"]


@pytest.fixture(scope="module")
def diagnosed(service, tmp_path_factory):
    """`gatlab diagnose` on a small graph with awkward names: its result, its folder and its job's id."""
    folder = tmp_path_factory.mktemp("diagnosed")
    nodes = [f"{node},{node * 7 % 5},{'<i>a' if node % 2 else 'b&'}" for node in range(40)]
    edges = [f"{node},{(node + step) % 40}" for node in range(40) for step in (2, 4)]
    files = {"<b>nodes.csv": ["id,<script>x,<u>kind", *nodes], "edges.csv": ["source,target", *edges]}
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines))
    words = ["--nodes", folder / "<b>nodes.csv", "--edges", folder / "edges.csv", "--label-column", "<u>kind"]
    result = gatlab(
        service.url, "diagnose", *words, "--effort", "quick", "--trials", 2, "--out", folder / "out"
    )
    assert result.exit_code == 0, result.output
    return result, folder / "out", json.loads((folder / "out" / "job.json").read_text())["id"]


def test_the_command_prints_and_saves_the_report(service, diagnosed):
    result, folder, job_id = diagnosed
    report = service.http.get(f"/jobs/{job_id}/report").json()
    assert json.loads((folder / "report.json").read_text()) == report
    assert report["graph"]["adjusted_homophily"] == report["graph"]["label_informativeness"] == 1
    for printed in (result.stdout, gatlab(service.url, "show", job_id).stdout):
        text = " ".join(printed.split())
        assert all(f"{it['question']} {it['answer']}" in text for it in report["questions"].values())
        assert all(sentence in text for sentence in [*report["why"], report["advice"]["text"]])
        assert report["twin"]["text"] in text
    assert "label informativeness  1.000" in result.stdout
    assert "left: After 1 of 2 trials: no graph" in result.stderr
    assert {it.stem for it in (folder / "figures").iterdir()} == {"gain-by-degree", "gain-by-local-homophily"}
    assert (folder / "candidates.csv").read_text("utf-8-sig").startswith("point,trial,model,models.*.style")


def test_its_bundle_has_the_report_and_a_table_without_the_ceiling(service, diagnosed):
    answer = service.http.get(f"/jobs/{diagnosed[2]}/bundle.zip").raise_for_status()
    bundle = zipfile.ZipFile(io.BytesIO(answer.content))
    assert {"report.html", "report.json", "candidates.csv", "figure-column.pdf"} <= set(bundle.namelist())
    models = re.findall(r"^\| (\w+) ", bundle.read("table.md").decode(), re.MULTILINE)
    assert ("gatv2" in models, "ceiling" in models) == (True, False)


def test_the_saved_page_stands_alone_and_keeps_names_as_text(page, diagnosed):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((diagnosed[1] / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("Will attention help on <b>nodes?")
    expect(page.locator(".verdicts h3")).to_have_text(QUESTIONS)
    expect(page.locator("body")).to_contain_text(
        "The labels come from “<u>kind”. The features come from <script>x."
    )
    assert page.locator("script, u, i, link").count() == 0
    assert page.locator("img").evaluate_all("all => all.map(it => it.naturalWidth > 0)") == [True, True]
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def test_the_jobs_page_shows_the_report_and_its_spec_can_be_edited(page, service, diagnosed):
    allow_figure(page, "gain-by-degree")
    page.goto(f"{service.url}/ui/jobs/{diagnosed[2]}")
    expect(page.locator(".verdicts h3")).to_have_text(QUESTIONS)
    expect(page.locator("#conclusions pre")).to_contain_text("kind: train")
    expect(page.locator("#figure-gain-by-degree")).to_be_visible()
    page.get_by_text("Edit and run again").click()
    expect(page.locator("[id='/effort']")).to_have_value("quick")
    expect(page.locator("[data-fact=trials]")).to_have_text("2")
    assert page.locator("#add-model, #add-axis").count() == 0


def test_the_report_links_to_a_sweep_around_the_graphs_twin(page, service, diagnosed):
    allow_figure(page, "gain")
    name = service.http.get(f"/jobs/{diagnosed[2]}").json()["spec"]["data"]["name"]
    page.goto(f"{service.url}/ui/jobs/{diagnosed[2]}")
    page.get_by_role("link", name="Open that sweep").click()
    expect(page.locator("[id='/data/like']")).to_have_value(name)
    expect(page.locator("[data-fact=points]")).to_have_text("21")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#figure-gain")).to_be_visible(timeout=60_000)
    expect(page.locator("main")).to_contain_text(f"The twin of {name!r} has κ")


def test_the_button_starts_a_diagnosis_that_shows_its_time_left(page, service, diagnosed):
    name = service.http.get(f"/jobs/{diagnosed[2]}").json()["spec"]["data"]["name"]
    page.goto(f"{service.url}/ui/datasets")
    page.get_by_role("link", name=name).click()
    expect(page.locator(".facts").first).to_contain_text("Adjusted homophily")
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator("#findings")).to_contain_text("Provisional: 0 of 5 trials")
    expect(page.locator("#progress")).to_contain_text("left")
    job = service.http.post(f"/jobs/{page.url.rpartition('/')[2]}/cancel").json()
    assert job["progress"]["seconds_left"] is None
    assert "The job was cancelled." in service.http.get(job["links"]["report_html"]).text


def test_a_notebook_gets_the_report_and_its_advice_runs(service, diagnosed):
    with Client(service.url) as lab:
        report = lab.job(diagnosed[2]).report()
        assert report._repr_html_() == (diagnosed[1] / "report.html").read_text()
        assert report["summary"] in repr(report)
        assert lab.run(report["advice"]["spec"], progress=False).results()[0]["trials"] == 2


def test_an_impossible_diagnosis_is_refused_at_once_everywhere(page, service):
    nodes = "id,label\n" + "".join(f"{node},{node % 2}\n" for node in range(12))
    upload(service, "twelve", nodes=nodes, edges="source,target\n0,1\n")
    result = gatlab(service.url, "diagnose", "twelve")
    assert (result.exit_code, "12 labelled nodes are too few" in result.stderr) == (2, True)
    page.goto(f"{service.url}/ui/datasets/report?name=twelve")
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator(".errors")).to_contain_text("12 labelled nodes are too few")


def test_the_commands_for_specs_take_a_diagnosis(service, diagnosed):
    spec = diagnosed[1] / "job-spec.json"
    assert "thorough" in gatlab(service.url, "validate", spec, "--set", "effort=thorough").stdout
    assert "chooses its own models" in gatlab(service.url, "run", spec, "--set", "models.gat.heads=2").stderr


def test_the_commands_options_reach_the_spec(service, diagnosed):
    name = service.http.get(f"/jobs/{diagnosed[2]}").json()["spec"]["data"]["name"]
    words = [
        "--splits",
        "drawn",
        "--metric",
        "test_roc_auc",
        "--device",
        "cuda",
        "--seed",
        3,
        "--detach",
        "--json",
    ]
    job = json.loads(gatlab(service.url, "diagnose", name, *words).stdout)
    service.http.post(job["links"]["cancel"])
    spec = job["spec"]
    assert (spec["data"]["splits"], spec["metric"], spec["device"], spec["seed"]) == (
        "drawn",
        "test_roc_auc",
        "cuda",
        3,
    )


def test_an_edited_file_does_not_clash_with_its_earlier_self(service, tmp_path):
    with Client(service.url) as lab:
        names = []
        for text in ("a,b\n", "a,b\n", "a,c\n"):
            (tmp_path / "cora.csv").write_text(f"source,target\n{text}")
            names.append(lab.diagnosis_spec(tmp_path / "cora.csv")["data"]["name"])
    assert names[0] == names[1] != names[2]
    assert "cora" not in names


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (None, {}, "give one graph"),
        ("cora", {"edges": "edges.csv"}, "give one graph"),
        (None, {"nodes": "nodes.csv"}, "needs its table of edges"),
        ("absent.csv", {}, "absent.csv: there is no such file"),
        ("cora", {"label_column": "kind"}, "label_column: an option for reading files"),
    ],
)
def test_an_unclear_graph_is_refused(service, graph, options, message):
    with Client(service.url) as lab, pytest.raises(UsageError, match=message):
        lab.diagnose(graph, **options)


def test_only_a_diagnosis_has_a_report_and_it_keeps_nothing(service, diagnosed):
    job = service.run(small_spec())
    for route in ("report", "report.html"):
        assert "kind is 'ansatz'" in problem(service.http.get(f"/jobs/{job['id']}/{route}"), 404)["detail"]
    for route in ("weights", "weights.npz", "edges.csv", "predictions.csv", "figures/test-accuracy.svg"):
        problem(service.http.get(f"/jobs/{diagnosed[2]}/{route}"), 404)
