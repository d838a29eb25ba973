"""A content key must change with all that can change a number, and a run must not depend on its company."""

import json
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import pytest
from pydantic import Field

import gatcore
from gatcore.ansatz.models import MODELS, Plugin
from gatcore.experiments import keys, kinds
from gatcore.experiments.plan import Plan, make_plan
from gatcore.experiments.trials import run_candidates
from gatcore.results.metrics import Accuracy
from gatcore.runtime import Runtime, ignore_progress
from gatcore.snapshots import Snapshot
from tests.support.plugins import plugged_in
from tests.support.training import CSBM, spec


def keys_of(written, machine="one", plugin="1", dataset="a", layer="v1"):
    plan = Plan(json.loads(json.dumps(written)))
    point, ran_on = plan.point(0), {"machine": machine, "plugins": {"mine": plugin}}
    return keys.content_keys(plan, point, plan.candidates(point), ran_on, {"g": dataset}, {"own": layer})


def test_a_key_follows_what_is_computed_and_not_where_it_stands():
    base = spec(training={"lr": 0.5})
    (alone,) = keys_of(base)
    assert keys_of(spec(tune={"training.lr": [0.1, 0.5]}, trials=5, keep=["edges"]))[1] == alone
    assert keys_of(spec(models=["mlp", {"type": "gat", "name": "x", "training": {"lr": 0.5}}]))[1] == alone
    changes = [
        {"seed": 1},
        {"data": CSBM | {"kappa": 1}},
        {"data": CSBM | {"train_fraction": 0.3}},
        {"models": ["gatv2"]},
        {"models": [{"type": "gat", "depth": 3}]},
        {"models": [{"type": "gat", "fixed": True}]},
        {"recipe": "residual"},
        {"training": {"lr": 0.4}},
    ]
    others = [keys_of(base | change)[0] for change in changes] + keys_of(base, machine="another")
    assert len({alone, *others}) == len(changes) + 2


def test_only_the_settings_that_a_model_uses_count():
    assert len({keys_of(spec(models=["genie"], training={"lr": lr}))[0] for lr in (0.1, 0.2)}) == 1
    search = {"kind": "threshold", "data": {"n": 50, "p": 0.5, "q": 0.1}, "models": ["gcn"]}
    assert keys_of(search) != keys_of(search | {"threshold": {"kappa_max": 3}})


def test_a_key_goes_by_the_contents_behind_a_name():
    own = spec({"source": "dataset", "name": "g"}, ["mlp", {"type": "layer", "layer": "own"}])
    first, edited, replaced = keys_of(own), keys_of(own, layer="v2"), keys_of(own, dataset="b")
    assert [a == b for a, b in zip(first, edited, strict=True)] == [True, False]
    assert not set(first) & set(replaced)


@pytest.mark.parametrize("metrics", [(), (Accuracy("own_accuracy", "Own accuracy", nodes="scored"),)])
def test_a_plugins_source_counts_for_its_rivals_only_if_it_measures_them(metrics):
    class Mine(MODELS["gcn"]):
        reported_metrics = metrics
        hidden: Annotated[int, Field(exclude=True)] = 0

        @cached_property
        def derived(self):
            return object()

        def model_post_init(self, _):
            assert self.derived

    written = {"data": CSBM, "models": ["gcn", "mine"]}
    with plugged_in(mine=Mine), patch.dict(kinds.PLUGINS, mine=Plugin(Mine, "1", __name__)):
        first, edited = keys_of(written), keys_of(written, plugin="2")
        assert keys_of(written | {"models": ["gcn", {"type": "mine", "hidden": 1}]})[1] != first[1]
    assert [a == b for a, b in zip(first, edited, strict=True)] == [not metrics, False]


def test_the_environment_holds_threads_processor_libraries_and_back_end(monkeypatch, tmp_path):
    def machine(threads=1):
        keys.software_digest.cache_clear()
        return keys.environment("cpu", threads)["machine"]

    seen = [machine(), machine(threads=2)]
    with monkeypatch.context() as changed:
        for name in ("torch", "numba", "torch_geometric"):
            (tmp_path / name / f"{name}-0.dist-info").mkdir(parents=True)
            (tmp_path / name / f"{name}-0.dist-info" / "METADATA").write_text(f"Name: {name}\nVersion: 0\n")
            changed.syspath_prepend(tmp_path / name)
            seen.append(machine())
        for name, value in {"processor_type": lambda _: "another", "failed_checks": {"a kernel"}}.items():
            changed.setattr(keys, name, value)
            seen.append(machine())
        for name in ("NUMBA_CPU_NAME", "ATEN_CPU_CAPABILITY"):
            changed.setenv(name, "generic")
            seen.append(machine())
    assert len(set(seen)) == len(seen)
    assert machine() == seen[0]


def test_an_edit_to_gatlab_itself_changes_the_environment(tmp_path):
    copy = shutil.copytree(
        Path(gatcore.__file__).parent, tmp_path / "gatcore", ignore=shutil.ignore_patterns("*.nb?", "*.json")
    )
    code = "from gatcore.experiments import keys; print(keys.environment('cpu', 1)['machine'])"
    (copy / "activation.py").write_text((copy / "activation.py").read_text().replace("0.2", "0.3"))
    edited = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    assert len(edited.stdout.strip()) == len(ours := keys.environment("cpu", 1)["machine"])
    assert edited.stdout.decode().strip() != ours


def test_an_installed_modules_snapshot_has_the_modules_beside_it_but_no_other_library(tmp_path, monkeypatch):
    (tmp_path / "lab_plugin.py").write_text("import gatcore, numpy, lab_helper")
    for name in ("lab_helper", "numpy", "gatcore"):
        (tmp_path / f"{name}.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    assert [Path(it).stem for it in Snapshot.of_module("lab_plugin").files] == ["lab_plugin", "lab_helper"]


@pytest.mark.parametrize(
    ("data", "models"),
    [
        ({"n": 300, "p": 0.5, "q": 0.1}, ["linear", "gcn", "gat", "mlp_gat", "gatv2", "oracle", "genie"]),
        ({"n": 900, "p": 0.01, "q": 0.002, "edge_kappa": 1}, ["gcn", "gat", "edge_gat", "cat"]),
        ({"n": 200, "p": 0.3, "q": 0.1, "classes": 3}, ["linear", "gcn", "posterior_gat"]),
    ],
)
def test_a_run_alone_gives_the_bits_that_it_gives_beside_other_models_points_and_trials(data, models):
    plan, _ = make_plan({"data": data, "sweep": {"data.kappa": [0.3, 2]}, "models": models})
    *_, together = run_candidates(plan, range(2), range(3), range(len(models)), Runtime(), ignore_progress)
    for place in range(len(models)):
        (alone,) = run_candidates(plan, range(1, 2), range(2, 3), [place], Runtime(), ignore_progress)
        assert json.dumps(alone) == json.dumps([together.shared, [together.runs[place]]])
