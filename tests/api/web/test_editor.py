"""The editor never loses work, and never leaves an error that cannot be mended."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import edited_spec, error_at, field, press
from tests.support.figures import CSBM


@pytest.fixture
def editing(page, service):
    def start(**spec):
        page.goto(f"{service.url}/ui/new")
        page.locator("#spec").fill(json.dumps({"data": CSBM} | spec))
        return edited_spec(page)

    return start


def assert_valid(page):
    expect(page.locator("[data-fact=points]")).not_to_have_text("–")
    edited_spec(page)
    expect(page.locator(".errors p")).to_have_count(0)


def test_a_reload_keeps_the_work_and_a_new_visit_starts_afresh(page, service):
    page.goto(f"{service.url}/ui/new?preset=hard-regime")
    field(page, "/data/n").fill("123")
    page.reload()
    expect(field(page, "/data/n")).to_have_value("123")
    assert edited_spec(page)["data"]["n"] == 123
    page.get_by_role("link", name="Start").click()
    page.get_by_role("heading", name="Hard regime").click()
    expect(field(page, "/data/n")).to_have_value("1000")


def test_an_axis_keeps_its_values_between_a_list_and_a_range_whose_ends_may_be_formulas(page, editing):
    listed = editing(sweep={"data.kappa": [0.5, 1, 3]})
    press(page, "Use a range")
    assert edited_spec(page)["sweep"] == {"data.kappa": {"start": 0.5, "stop": 3, "steps": 3}}
    press(page, "Use a list")
    assert edited_spec(page) == listed

    press(page, "Use a range")
    field(page, "/sweep/data.kappa/stop").fill("n / 40")
    assert_valid(page)
    press(page, "Use a list")
    assert edited_spec(page)["sweep"] == {"data.kappa": [0.5, 1, 1.5]}

    editing(sweep={"data.n": {"start": 20, "stop": 40, "steps": 4}})
    press(page, "Use a list")
    assert edited_spec(page)["sweep"] == {"data.n": [20, 27, 33, 40]}


def test_the_form_unlocks_by_itself_once_the_network_is_back(page, editing):
    editing(models=["linear", "gcn"])
    page.context.set_offline(True)
    press(page, "Remove linear")
    expect(error_at(page, "")).to_contain_text("not answering")
    page.context.set_offline(False)
    field(page, "/data/n").fill("70")
    assert_valid(page)
    assert edited_spec(page) == {"data": CSBM | {"n": 70}, "models": ["gcn"]}


def test_another_kind_sets_foreign_sections_aside_and_a_stray_one_can_be_emptied(page, editing):
    trained = {
        "kind": "train",
        "recipe": "citation",
        "training": {"epochs": 2},
        "tune": {"training.lr": [0.1]},
    }
    first = editing(models=["gcn"], **trained)
    for kind in ("ansatz", "diagnose", "train"):
        field(page, "/kind").select_option(kind)
        assert_valid(page)
    assert edited_spec(page) == first

    editing(training={"epochs": 2})
    expect(error_at(page, "/training")).to_contain_text("does not apply")
    field(page, "/training").fill("")
    assert_valid(page)


def test_axes_and_the_baseline_follow_a_model_that_is_renamed_or_removed(page, editing):
    models = [{"type": "mlp_gat", "name": "a"}, {"type": "oracle", "name": "b"}]
    editing(models=models, sweep={"models.a.R": [1, 2], "models.b.t": [3]}, baseline="a")
    field(page, "/models/0/name").select_text()
    page.keyboard.type("b2")
    assert_valid(page)
    spec = edited_spec(page)
    assert (spec["sweep"], spec["baseline"]) == ({"models.b2.R": [1, 2], "models.b.t": [3]}, "b2")
    offered = page.locator("#add-axis option").all_inner_texts()
    assert {it.split(".")[1] for it in offered if it.startswith("models.")} == {"b2", "b", "*"}
    expect(field(page, "/models/0/name")).to_be_focused()
    press(page, "Remove mlp_gat")
    assert_valid(page)
    assert edited_spec(page) == {"data": CSBM, "models": models[1:], "sweep": {"models.b.t": [3]}}


def test_models_are_described_and_a_second_of_a_type_gets_a_name(page, editing):
    editing(models=["gcn"])
    expect(page.locator(".part .about")).to_contain_text("Graph convolution")
    assert all(" – " in it for it in page.locator("#add-model option[value]").all_inner_texts())
    page.get_by_label("Add a model").select_option("gcn")
    assert_valid(page)
    assert edited_spec(page)["models"] == ["gcn", {"type": "gcn", "name": "gcn_2"}]


def test_a_double_click_removes_one_row(page, editing):
    editing(models=[{"type": "gcn", "name": name} for name in "abc"])
    page.get_by_role("button", name="Remove gcn").first.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        # The next row's button has taken the place of the first by the time of the second click.
        models = edited_spec(page)["models"]
    assert [model["name"] for model in models] == ["b", "c"]


def test_a_repeated_value_gets_a_note_and_an_error_names_no_pointer(page, editing):
    editing(sweep={"data.kappa": [1, 2, 1.0]})
    expect(page.locator("#remarks")).to_contain_text("repeats data.kappa = 1.")
    editing(tags=["fine", ""], sample=3)
    expect(error_at(page, "/tags")).to_contain_text("item 2: ")
    field(page, "/tags").fill("")
    expect(error_at(page, "/sample")).to_have_text("draws its points from sweep, which is empty")
