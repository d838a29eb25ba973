import pytest

import gatcore
from gatcore.experiments import diagnosis
from gatcore.studies.diagnose import diagnose


@pytest.fixture
def run_briefly(monkeypatch):
    """Diagnoses a dataset, or a `data` section, with too few steps to learn much."""

    def run(data, steps=2, **fields):
        monkeypatch.setitem(diagnosis.BUDGETS, "quick", diagnosis.BUDGETS["quick"]._replace(steps=steps))
        section = data if isinstance(data, dict) else {"source": "dataset", "name": "graph"}
        spec = {"kind": "diagnose", "effort": "quick", "trials": 2, "data": section} | fields
        outcome = gatcore.run(spec, datasets={"graph": data})
        return diagnose(outcome.spec, outcome.trials, lambda name: data.facts), outcome

    return run
