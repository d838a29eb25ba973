"""Programs written against any release keep working: nothing that it made public is gone."""

import pytest

from tests.releases.compare import assert_nothing_lost
from tests.releases.release import RELEASES
from tests.releases.surface.promises import SURFACE_FILE, broken_promises, current_surface


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    return current_surface(tmp_path_factory.mktemp("surface"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version)
def test_nothing_that_was_released_is_gone(release, surface):
    assert_nothing_lost(broken_promises(release.read(SURFACE_FILE).splitlines(), surface))


def test_a_surface_may_grow_and_demand_less_but_not_shrink_or_demand_more():
    released = ["f :: takes a", "f :: takes b", "f :: requires a"]
    grown = ["f :: takes a", "f :: takes b", "f :: takes c", "g :: requires a"]
    assert not list(broken_promises(released, grown))
    assert list(broken_promises(released, ["f :: takes b", "f :: requires b"])) == [
        "gone: f :: takes a",
        "newly required: f :: requires b",
    ]
