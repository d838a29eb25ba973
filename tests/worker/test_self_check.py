"""A real server whose kernels are wrong gives right numbers, and says so."""

import pytest

import gatcore
from tests.support.planting import WRONG_GRADIENT, WRONG_ROWS, plant
from tests.support.service import Service, small_spec
from tests.support.waiting import wait_for

TRAINING = small_spec(kind="train", models=["gatv2"], training={"epochs": 5})


@pytest.mark.long
def test_wrong_kernels_give_right_numbers_and_a_warning_everywhere(tmp_path, monkeypatch):
    with monkeypatch.context() as planted:
        planted.setenv(*plant(tmp_path / "faults", WRONG_ROWS | WRONG_GRADIENT).popitem())
        service = Service(tmp_path / "home")
    with service:
        for spec, kernel in [(small_spec(), "row kernel"), (TRAINING, "numba training kernels")]:
            job, expected = service.run(spec), gatcore.run(spec, backend="reference")
            assert job["results"]["rows"] == expected.results
            assert job["provenance"]["backends"] == ["reference"]
            (warning,) = (it for it in job["provenance"]["warnings"] if f"the {kernel} gave wrong" in it)
            assert "Using the reference" in warning

            wait_for(lambda it=warning: it in service.get("/workers")["rows"][0]["warnings"], "the warning")
            assert f"warning {warning}" in service.log
            for page in ("/ui/workers", job["links"]["page"]):
                assert f"{warning}</p>" in service.http.get(page).text
        assert len(job["provenance"]["warnings"]) == 1, "a job is warned only of the kernels that it needs"


def test_sound_kernels_give_no_warning(service):
    provenance = service.run(small_spec())["provenance"]
    assert (provenance["backends"], provenance["warnings"]) == (["cpu"], [])
    assert [worker["warnings"] for worker in service.get("/workers")["rows"]] == [[]]
