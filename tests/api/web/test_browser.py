"""The web page, in headless Chromium against a live server."""

import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.browser import allow_figure, edited_spec, error_at, field, press
from tests.support.commas import CLEAR_LISTS, UNCLEAR_LISTS
from tests.support.figures import AWKWARD_NAMES, CSBM, svg_texts
from tests.support.service import Service
from tests.support.waiting import wait_for

WAITS_FOR_A_GPU = {"data": CSBM, "device": "cuda"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("guarded"), auth="on") as server:
        server.secret = server.token("first-user")
        server.http.headers["Authorization"] = f"Bearer {server.secret}"
        yield server


@pytest.fixture(params=["tokens off", "tokens on"])
def signed_in(request, page):
    """A server whose start page is open."""
    server = request.getfixturevalue("guarded" if request.param == "tokens on" else "service")
    page.goto(server.url)
    if request.param == "tokens on":
        sign_in(page, server.secret)
    expect(page.locator("h1")).to_have_text("When does graph attention help?")
    return server


@pytest.fixture
def other_site(tmp_path):
    """Another port of the same host, to which the browser even lends the cookie."""
    (tmp_path / "index.html").write_text("<form method='post' enctype='text/plain'></form>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def shown_figure(page, state):
    """The address of the first figure, once the browser shows the version for a job in this state."""
    picture = page.locator("#figures img").first
    expect(picture).to_have_attribute("src", re.compile(f"at={state}"))
    wait_for(lambda: picture.evaluate("image => image.complete"), "the figure to load")
    assert picture.evaluate("image => image.naturalWidth") > 0
    return picture.get_attribute("src")


def test_from_a_preset_to_a_finished_figure(page, signed_in):
    allow_figure(page, "node-accuracy")
    page.get_by_role("heading", name="Hard regime").click()
    field(page, "/data/n").fill("200")
    field(page, "/sweep/data.q/steps").fill("3")
    expect(page.locator("[data-fact=trials]")).to_have_text("30")
    press(page, "Run")

    expect(page.locator("#status")).to_have_text("succeeded")
    texts = svg_texts(page.request.get(signed_in.url + shown_figure(page, "succeeded")).body())
    assert {"Node accuracy", "mlp_gat"} <= set(texts)
    assert any("n = 200" in text for text in texts)
    expect(page.locator("#results tbody tr")).to_have_count(12)
    with page.expect_download() as download:
        page.get_by_role("link", name="results.csv").click()
    assert "node_accuracy" in download.value.path().read_text()

    page.get_by_role("link", name="Edit and run again").click()
    expect(field(page, "/data/n")).to_have_value("200")


def test_errors_stand_at_their_fields_and_the_form_follows_the_text(page, service):
    page.goto(f"{service.url}/ui/new")
    expect(field(page, "/data/sigma")).to_have_attribute("placeholder", "0.1")
    field(page, "/data/q").fill("1.5")
    expect(error_at(page, "/data/q")).to_contain_text("less than or equal to 1")
    field(page, "/data/q").fill("p / 2")
    expect(error_at(page, "/data/q")).to_be_empty()

    field(page, "/models/2/R").fill(".5")
    field(page, "/tags").fill("2024, a b")
    press(page, "Remove linear")
    page.get_by_label("Add a model").select_option("gat")
    page.get_by_label("Add an axis").select_option("data.n")
    field(page, "/sweep/data.n").fill("100, 2e2")
    spec = edited_spec(page)
    assert spec["models"] == ["gcn", {"type": "mlp_gat", "R": 0.5}, "gat"]
    assert (spec["tags"], spec["sweep"], spec["data"]["q"]) == (
        ["2024", "a b"],
        {"data.n": [100, 200]},
        "p / 2",
    )
    expect(page.locator("[data-fact=points]")).to_have_text("2")

    page.locator("#spec").fill('{"data": ')
    expect(error_at(page, "")).to_contain_text("not JSON")
    page.locator("#spec").fill(json.dumps({"data": CSBM | {"sgima": 2}}))
    expect(error_at(page, "/data/sgima")).to_contain_text("unknown")
    expect(field(page, "/data/n")).to_have_value("60")


def test_a_new_train_spec_starts_from_the_residual_recipe_and_can_be_tuned(page, service):
    page.goto(f"{service.url}/ui/new")
    field(page, "/data/n").fill("60")
    field(page, "/trials").fill("1")
    press(page, "Remove linear")
    field(page, "/kind").select_option("train")
    expect(field(page, "/recipe")).to_have_value("residual")
    field(page, "/training/epochs").fill("2")
    field(page, "/models/0/training").fill('{"lr": 0.1}')
    field(page, "/keep").fill("predictions")
    page.get_by_label("Add a setting to tune").select_option("models.*.depth")
    field(page, "/tune/models.*.depth").fill("1, 0")
    expect(error_at(page, "/tune/models.*.depth")).to_contain_text("depth = 0")
    expect(field(page, "/models/1/depth")).to_have_attribute("placeholder", "tuned")
    field(page, "/tune/models.*.depth").fill("1, 2")
    assert edited_spec(page)["models"][0] == {"type": "gcn", "training": {"lr": 0.1}}
    press(page, "Run")

    expect(page.locator("#status")).to_have_text("succeeded")
    expect(page.locator("#results tbody tr").first).to_contain_text(re.compile(r"depth [12] \(1 trial\)"))
    for table in ("candidates.csv", "predictions.csv"):
        with page.expect_download() as download:
            page.get_by_role("link", name=table).click()
        assert download.value.path().read_text().startswith("point,trial,model,")


def test_a_comma_inside_a_number_is_named_and_nothing_runs(page, service):
    page.goto(f"{service.url}/ui/new")
    page.get_by_label("Add an axis").select_option("models.mlp_gat.R")
    axis = "/sweep/models.mlp_gat.R"
    for text, values in CLEAR_LISTS.items():
        field(page, axis).fill(text)
        assert edited_spec(page)["sweep"] == {"models.mlp_gat.R": values}
        expect(page.locator("[data-fact=points]")).to_have_text(str(len(values)))
    for text in [*UNCLEAR_LISTS, "0,5", "1,500", "0,5,1,5"]:
        field(page, axis).fill(text)
        assert edited_spec(page)["sweep"] == {"models.mlp_gat.R": text}
        expect(error_at(page, axis)).to_contain_text("The comma in")

    # The form is drawn again, and keeps the text and its fault.
    press(page, "Remove linear")
    edited_spec(page)
    expect(field(page, axis)).to_have_value("0,5,1,5")
    field(page, "/data/n").fill("1,000")
    jobs = service.get("/jobs")["rows"]
    press(page, "Run")
    expect(error_at(page, axis)).to_contain_text("The comma in 0,5,1,5")
    expect(error_at(page, "/data/n")).to_contain_text("The comma in 1,000")

    page.locator("#spec").fill('{"data": {"n": 60, "p": 0.5, "q": 0.1}, "sweep": {"data.kappa": [0,5, 1,5]}}')
    press(page, "Run")
    expect(error_at(page, "")).to_contain_text("The comma in 0,5 ")
    assert [job["id"] for job in service.get("/jobs")["rows"]] == [job["id"] for job in jobs]


def test_the_page_says_whose_note_it_is_and_what_a_threshold_table_holds(page, service):
    spec = {"data": CSBM, "kind": "train", "models": ["mlp", "genie"], "training": {"epochs": 1}, "trials": 1}
    page.goto(service.url + service.run(spec)["links"]["page"])
    expect(page.locator("#notes")).to_contain_text(re.compile(r"Note \d on genie: This model is told"))

    spec = {"kind": "threshold", "data": {"n": 60, "p": 0.6, "q": 0.1}, "models": ["linear", "gcn"]}
    job = service.run(spec | {"threshold": {"kappa_max": 0.01}, "baseline": "gcn", "trials": 6})
    page.goto(service.url + job["links"]["page"])
    expect(page.locator("#results thead")).to_contain_text("kappa_star − baseline, mean")
    expect(page.locator("#results tbody tr").first).to_contain_text("6 left out")


def test_a_running_job_fills_in_and_can_be_cancelled_retried_and_deleted(page, service):
    job = service.submit({"data": CSBM | {"n": 8000}, "models": ["gcn"], "trials": 500_000})
    allow_figure(page, "node-accuracy")
    page.goto(f"{service.url}/ui/jobs/{job}")
    first = shown_figure(page, "running")
    expect(page.locator("#progress")).to_contain_text("left")
    expect(page.locator("#figures img").first).not_to_have_attribute("src", first)
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("cancelled")
    assert b"partial" in service.http.get(shown_figure(page, "cancelled")).content

    press(page, "Retry")
    expect(page.get_by_role("link", name=job)).to_be_visible()
    retry = page.url.rpartition("/")[2]
    with page.expect_navigation():
        press(page, "Cancel")
    page.once("dialog", lambda question: question.accept())
    press(page, "Delete")
    expect(page.locator("h1")).to_have_text("Jobs")
    assert page.goto(f"{service.url}/ui/jobs/{retry}").status == 404


@pytest.mark.parametrize(("path", "label"), [("/ui/datasets", "Upload"), ("/ui/new", "Run")])
def test_no_control_can_be_used_before_its_script_has_arrived(page, service, path, label):
    held = []
    page.route("**/api.js", lambda request: held.append(request))
    with page.expect_request("**/api.js"):
        page.goto(service.url + path, wait_until="commit")
    page.wait_for_function("document.readyState !== 'loading'")
    button = page.locator(f"button:text-is('{label}')")
    expect(button).to_be_attached()
    assert not button.is_visible()
    held[0].continue_()
    expect(button).to_be_visible()


def test_names_stay_plain_text_on_every_page(page, service, tmp_path):
    name = " ".join(AWKWARD_NAMES)
    rows = "".join(
        f"{node},{name if node % 2 else 'other'},{node % 2 + node / 99}\n" for node in range(1, 30)
    )
    (tmp_path / "nodes.csv").write_text(f"id,label,x\n{name},other,0\n{rows}")
    (tmp_path / "edges.csv").write_text("source,target\n" + "".join(f"{name},{it}\n" for it in range(1, 30)))
    dataset = f"{name} graph"
    page.goto(f"{service.url}/ui/datasets")
    page.locator("#name").fill(dataset)
    page.locator("#nodes").set_input_files(tmp_path / "nodes.csv")
    page.locator("#edges").set_input_files(tmp_path / "edges.csv")
    expect(page.locator("#preview td", has_text=name[:30]).first).to_be_visible()
    press(page, "Upload")
    expect(page.locator("h1")).to_have_text(dataset)
    expect(page.get_by_role("cell", name=name, exact=True)).to_be_visible()

    data = {"source": "dataset", "name": dataset, "one_vs_all": name}
    job = service.run({"name": name, "tags": [name], "data": data, "models": [{"type": "gcn", "name": name}]})
    page.goto(service.url + job["links"]["page"])
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator("#results td").first).to_have_text(name)
    with page.expect_download() as download:
        page.get_by_text("more figures").click()
        page.locator("figure").last.get_by_role("link", name="SVG").click()
    assert re.fullmatch(r"[a-z0-9_-]+\.svg", download.value.suggested_filename)
    assert "<script>alert(1)…> =1+1 $\\frac{$" in svg_texts(download.value.path().read_bytes())

    page.get_by_role("link", name="Edit and run again").click()
    assert edited_spec(page) == job["submitted_spec"]
    expect(field(page, "/models/0/name")).to_have_value(name)

    page.get_by_role("link", name="Jobs").click()
    page.get_by_role("searchbox").fill(name)
    press(page, "Search")
    page.wait_for_url(re.compile("q="))
    expect(page.locator(f"#jobs a[href$='{job['id']}']")).to_have_text(name)
    assert all(name in row for row in page.locator("#jobs tbody tr").all_inner_texts())
    service.http.delete(job["links"]["self"]).raise_for_status()


def test_another_sites_page_cannot_submit_or_cancel(page, signed_in, other_site):
    job = signed_in.submit(WAITS_FOR_A_GPU)
    for route in ("/experiments", f"/jobs/{job}/cancel"):
        target = signed_in.url + route
        page.goto(other_site)
        page.evaluate(
            "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include', body})"
            ".catch(() => {})",
            [target, json.dumps(WAITS_FOR_A_GPU)],
        )
        with page.expect_navigation() as navigation:
            page.locator("form").evaluate("(form, url) => { form.action = url; form.submit(); }", target)
        assert navigation.value.status == 403
    newest = signed_in.get("/jobs")["rows"][0]
    assert (newest["id"], newest["status"]) == (job, "queued")

    page.goto(f"{signed_in.url}/ui/jobs/{job}")
    expect(page.locator("#progress")).to_contain_text("No live GPU worker")
    press(page, "Cancel")
    expect(page.locator("#status")).to_have_text("cancelled")


def test_signing_in_returns_to_the_page_and_signing_out_ends_it(page, guarded):
    page.goto(f"{guarded.url}/ui/workers")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, f" {guarded.secret} ")
    expect(page.locator("#workers")).to_contain_text("cpu")
    assert page.evaluate("document.cookie") == ""
    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.request.get(f"{guarded.url}/jobs").status == 401
    page.go_back()
    expect(page.locator("h1")).to_have_text("Sign in")


@pytest.mark.parametrize(
    "then", ["//elsewhere.invalid", "http://elsewhere.invalid/ui/", "/\\elsewhere.invalid"]
)
def test_signing_in_never_leads_to_another_site(guarded, then):
    assert guarded.http.get("/ui/sign-in", params={"then": then}).headers["location"] == "/"


def test_no_page_is_wider_than_a_phone(page, service):
    job = service.run(
        {"name": "w" * 300, "tags": ["t" * 200], "data": CSBM, "models": ["linear"], "trials": 1}
    )
    page.set_viewport_size({"width": 360, "height": 700})
    for path in [
        "/",
        "/ui/new?preset=trained-csbm",
        "/ui/jobs",
        "/ui/datasets",
        "/ui/workers",
        job["links"]["page"],
    ]:
        assert page.goto(service.url + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
