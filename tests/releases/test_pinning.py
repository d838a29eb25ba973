"""The tools that the other tests here rely on."""

import pytest

import gatcore
from tests.releases import pin
from tests.releases.compare import losses
from tests.releases.release import RELEASES

RECORDED = {"rows": [{"mean": 0.5, "notes": ["a"]}], "t.csv": [["x", "y"], ["1", "2"], ["3", "4"]]}


def test_the_release_before_this_one_is_pinned():
    major, minor, *_ = gatcore.__version__.split(".")
    assert f"{major}.{int(minor) - 1}.0" in [release.version for release in RELEASES]


def test_a_pinned_release_is_never_replaced(monkeypatch):
    monkeypatch.setattr(gatcore, "__version__", RELEASES[0].version)
    with pytest.raises(SystemExit, match="pinned already"):
        pin.main()


def test_an_answer_may_gain_fields_notes_lines_and_last_columns():
    grown = {
        "rows": [{"mean": 0.5, "new": 1, "notes": ["b", "a"]}],
        "t.csv": [["x", "y", "z"], ["1", "2", "0"], ["9", "9", "0"], ["3", "4", "0"]],
    }
    assert not list(losses(RECORDED, grown))


@pytest.mark.parametrize(
    ("change", "loss"),
    [
        ({"rows": []}, "/rows was"),
        ({"rows": [{"notes": ["a"]}]}, "/rows/0/mean is gone"),
        ({"rows": [{"mean": None, "notes": ["a"]}]}, "/rows/0/mean was 0.5"),
        ({"rows": [{"mean": 0.501, "notes": ["a"]}]}, "/rows/0/mean was 0.5"),
        ({"rows": [{"mean": 0.5, "notes": []}]}, "/rows/0/notes has lost 'a'"),
        ({"t.csv": [["x", "y"], ["1", "2"]]}, "/t.csv has lost the line 3,4"),
        ({"t.csv": [["z", "x", "y"], ["0", "1", "2"], ["0", "3", "4"]]}, "/t.csv has lost the line x,y"),
    ],
)
def test_a_loss_is_named(change, loss):
    (found,) = losses(RECORDED, RECORDED | change, recomputed=True)
    assert found.startswith(loss)


def test_only_a_recomputed_number_may_differ_in_its_last_digits():
    assert list(losses(0.5, 0.5 + 1e-12))
    assert not list(losses(0.5, 0.5 + 1e-12, recomputed=True))
