"""The upload form's preview and corrections, in a real browser."""

import os

import pytest
from playwright.sync_api import expect

from tests.support.datasets import npz

NODES = 'Id,Club,"age, years",height\na,red,1.5,7.5\nb,red,2.5,8.5\nc,blue,3.5,9.5\n'
EDGES = "Src,Dst\na,b\nb,c\n"


@pytest.fixture
def choose(page, service, tmp_path):
    page.goto(f"{service.url}/ui/datasets")

    def choose(role, content=None):
        path = tmp_path / role
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        page.locator(f"#{role}").set_input_files(path)
        return path

    return choose


def count(page, label):
    return page.locator(f"#preview dt:text-is('{label}') + dd")


def role(page, column):
    expect(page.locator("#preview")).to_have_attribute("aria-busy", "false")
    return page.get_by_label(f"Role of {column}", exact=True)


def stored(page, service, name):
    page.locator("#name").fill(name)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("h1")).to_have_text(name)
    return service.get(f"/datasets/{name}")


def test_roles_are_shown_and_corrected_before_anything_is_stored(page, service, choose):
    before = service.get("/datasets")["rows"]
    choose("nodes", NODES)
    choose("edges", "Src,Dst,km,kind\na,b,1,x\nb,c,2,y\n")
    expect(count(page, "Classes")).to_have_text("0")
    expect(page.locator("#preview .notice")).to_contain_text("'Club'")
    expect(page.get_by_role("cell", name="9.5")).to_be_visible()

    role(page, "Club").select_option("label")
    expect(count(page, "Classes")).to_have_text("2")
    role(page, "height").select_option("ignored")
    expect(count(page, "Features")).to_have_text("1")
    role(page, "km").select_option("edge_feature")
    expect(count(page, "Edge features")).to_have_text("1")
    role(page, "Dst").select_option("source")
    expect(role(page, "Src")).to_have_value("target")
    assert service.get("/datasets")["rows"] == before

    report = stored(page, service, "corrected")["report"]
    assert report["columns"] == {"id": "Id", "label": "Club", "source": "Dst", "target": "Src"}
    assert (report["feature_columns"], report["edge_feature_columns"]) == (["age, years"], ["km"])
    expect(page.locator("main")).to_contain_text("Edge feature columns: km")


def test_a_refused_table_is_shown_so_that_it_can_be_mended(page, choose):
    choose("nodes", "Id,Label,side\na,Ann,l\nb,Bo,l\nc,Cy,r\n")
    choose("edges", EDGES + "c,zed\n")
    expect(page.locator(".errors p")).to_contain_text("holds names, not classes. Set “Label” to")
    role(page, "side").select_option("label")
    expect(page.locator(".errors p")).to_contain_text("'zed'")
    expect(page.locator(".errors p")).to_contain_text("set “Edges to unknown nodes” to drop")
    page.locator("#unknown_edges").select_option("drop")
    expect(count(page, "Edges dropped")).to_have_text("1")
    expect(page.locator(".errors p")).to_have_count(0)


def test_unclear_ends_are_chosen_one_by_one_and_forgotten_with_their_file(page, choose):
    choose("file", "a pp b\nb pp c\nc pp d\n")
    role(page, "1").select_option("source")
    expect(role(page, "1")).to_have_value("source")
    role(page, "3").select_option("target")
    expect(count(page, "Nodes")).to_have_text("4")
    page.get_by_role("button", name="Clear Graph file").click()
    expect(page.locator("#target_column")).to_have_value("")


def test_a_wrong_file_is_cleared_and_an_archives_labels_are_chosen(page, service, choose):
    choose("edges", b"PK\x03\x04 cut short")
    expect(page.locator(".errors p")).to_contain_text("damaged or cut short")
    page.get_by_role("button", name="Clear And: edge table").click()
    expect(page.locator(".errors p")).to_have_count(0)
    choose("file", npz(edge_index=[[0, 1], [1, 2]], y=[0, 0, 0], side=["l", "l", "r"]))
    expect(count(page, "Classes")).to_have_text("1")
    role(page, "side").select_option("label")
    expect(count(page, "Classes")).to_have_text("2")
    assert stored(page, service, "archive")["report"]["class_sizes"] == {"l": 2, "r": 1}


def test_a_file_that_was_corrected_on_disk_is_asked_for_again(page, service, choose):
    path = choose("file", EDGES + "c\n")
    expect(page.locator(".errors p")).to_contain_text("line 4")
    path.write_text(EDGES + "c,d\n")
    os.utime(path, (0, 1e9))
    page.locator("#name").fill("again")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".errors p")).to_have_text("file has changed since you chose it. Choose it again.")
    expect(page.locator("#name")).to_have_value("again")
    choose("file")
    expect(count(page, "Edges")).to_have_text("3")
    assert stored(page, service, "again")["edges"] == 3
