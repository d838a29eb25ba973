import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import environment

EXAMPLE = Path(__file__).parents[3] / "examples" / "plugin"
# Release 0.1.0 left this name free, so a plug-in keeps it.
TAKEN = "edge_gat = gatlab_nearest:Nearest\n"
SPEC = {
    "data": {"n": 200, "p": 0.5, "q": 0.3, "kappa": 1},
    "models": ["nearest", "edge_gat", {"type": "custom", "score": "-(zi - zj)**2 / (2 * 0.1**2)"}],
    "trials": 2,
}


@pytest.mark.long
def test_an_installed_package_adds_a_model_and_a_broken_one_stops_nothing(tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([*install, site, EXAMPLE], check=True, capture_output=True)
    (listing,) = site.glob("*.dist-info/entry_points.txt")
    listing.write_text(listing.read_text() + "broken = no_such_module:Model\n" + TAKEN)
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))

    finished = subprocess.run(
        [sys.executable, "-m", "gatlab", "run", "spec.json", "--json", "--no-figures"],
        env=environment(home=tmp_path / "home") | {"PYTHONPATH": str(site)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout)["provenance"]["plugins"] == {"nearest": "1.0.0", "edge_gat": "1.0.0"}
    plugin, namesake, custom = (row["metrics"] for row in json.loads(finished.stdout)["results"]["rows"])
    assert namesake == plugin
    for metric in ("node_accuracy", "gamma_intra_mean", "gamma_inter_std", "entropy"):
        assert plugin[metric]["mean"] == pytest.approx(custom[metric]["mean"], rel=1e-4)
