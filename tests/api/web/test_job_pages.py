"""Finding a job, reading it, building on it, and taking it into a paper."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import edited_spec, field, press
from tests.support.figures import CSBM


@pytest.fixture(scope="module")
def job(service):
    return service.run({"data": CSBM, "seed": 19, "trials": 3})


def test_editing_starts_from_the_spec_as_it_was_submitted_so_defaults_follow(page, service, job):
    page.goto(service.url + job["links"]["page"])
    page.get_by_role("link", name="Edit and run again").click()
    expect(field(page, "/data/d")).to_have_attribute("placeholder", str(job["spec"]["data"]["d"]))
    expect(page.locator("[data-fact=reused]")).to_have_text("3 of 3 trials")
    field(page, "/data/n").fill("1000")
    expect(field(page, "/data/d")).to_have_attribute("placeholder", "21")


def test_more_trials_and_another_model_compute_only_what_is_new(page, service, job):
    page.goto(service.url + job["links"]["page"])
    page.get_by_label("Trials at each point").fill("5")
    press(page, "More trials")
    expect(page.locator("#reused")).to_have_text("· 3 reused")
    expect(page.locator("#progress")).to_contain_text("5 of 5 trials")

    page.get_by_role("link", name="Add a model").click()
    expect(page.get_by_label("Add a model")).to_be_focused()
    page.get_by_label("Add a model").select_option("oracle")
    assert edited_spec(page)["models"] == ["linear", "gcn", "gat", "mlp_gat", "oracle"]
    expect(page.locator("[data-fact=reused]")).to_have_text("20 of 25 runs")
    press(page, "Run")
    expect(page.locator("#reused")).to_have_text("· 20 of 25 runs reused")


def test_a_figure_a_table_and_the_bundle_are_taken_from_the_page(page, service):
    job = service.run({"data": CSBM, "models": ["linear", "majority"], "trials": 3})
    page.goto(service.url + job["links"]["page"])
    page.get_by_text("For a paper").click()
    page.get_by_label("Width").select_option("column")
    page.get_by_label("majority").uncheck()
    press(page, "Show")
    expect(page.locator("#figures img").first).to_have_attribute(
        "src", re.compile("width=column&model=linear$")
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="table.tex").click()
    assert re.findall("linear|majority", download.value.path().read_text().partition("toprule")[2]) == [
        "linear"
    ]
    expect(page.get_by_role("link", name="bundle.zip")).to_have_attribute("href", job["links"]["bundle_zip"])


def test_a_double_click_on_retry_makes_one_job_whose_reason_for_waiting_is_in_the_list(page, service):
    first = service.submit({"name": "Straße ÉTÉ", "tags": ["Größe"], "data": CSBM, "device": "cuda"})
    service.http.post(f"/jobs/{first}/cancel")
    page.goto(f"{service.url}/ui/jobs/{first}")
    # As if the page had freed the button between the clicks, which its refreshing can do.
    page.get_by_role("button", name="Retry").evaluate(
        "it => { it.click(); it.disabled = false; it.click(); }"
    )
    expect(page.get_by_role("link", name=first)).to_be_visible()
    retries = [it["id"] for it in service.get("/jobs")["rows"] if it["retry_of"] == first]
    assert retries == [page.url.rpartition("/")[2]]

    page.goto(f"{service.url}/ui/jobs")
    page.get_by_role("searchbox").fill("GRÖSSE été strasse")
    press(page, "Search")
    expect(page.locator("#jobs tbody tr")).to_have_count(2)
    expect(page.locator("#jobs tbody tr").first).to_contain_text("No live GPU worker")
    service.http.post(f"/jobs/{retries[0]}/cancel")


def test_the_table_keeps_its_labels_in_view_and_reaches_its_last_row(page, service):
    sweep = {"data.kappa": {"start": 0.01, "stop": 1.05, "steps": 105}}
    job = service.run({"data": CSBM, "models": ["linear", "mlp_gat"], "sweep": sweep, "trials": 1})
    page.goto(service.url + job["links"]["page"])
    expect(page.locator("#figures figure").first).to_contain_text("Not drawn.")
    expect(page.locator("#results tbody tr")).to_have_count(200)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#results tbody tr")).to_have_count(10)
    label = page.locator("#results tbody tr").last.locator("td").first
    expect(label).to_have_text("1.05 mlp_gat")
    left = label.bounding_box()["x"]
    assert page.locator("#results").evaluate("it => { it.scrollLeft = 9999; return it.scrollLeft; }") > 300
    assert label.bounding_box()["x"] == left


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("/ui/jobs?status=nope", 422, "Status: Input should be"),
        ("/ui/nothing", 404, "Not Found"),
        ("/ui/jobs/%00", 400, "NUL"),
        ("/jobs/0/bundle.zip", 404, "No job has the id '0'."),
    ],
)
def test_an_error_is_a_page_for_a_browser_and_json_for_a_program(page, service, address, status, words):
    assert page.goto(service.url + address).status == status
    expect(page.locator("main .card")).to_contain_text(words)
    answer = service.http.get(address, headers={"Accept": "text/html, */*"})
    assert answer.headers["content-type"].startswith(
        "text/html" if "/ui/" in address else "application/problem"
    )
