"""The next question after a diagnosis: how much better would the features have to be for attention to pay?"""

from gatcore.datasets.dataset import DatasetFacts
from gatcore.experiments.presets.worlds import twin_sweep
from gatcore.experiments.twin_fit import has_twin
from gatcore.sources.dataset import DatasetSource
from gatcore.sources.source import Source
from gatcore.studies.diagnose.report import TwinSweep

_TEXT = (
    "How much better would the features have to be before attention pays? A sweep answers that for this "
    "graph's twin, a random graph with its classes, densities and degrees. It uses fixed weights, and says "
    "how well the twin fits."
)


def suggest(data: Source, facts: DatasetFacts | None) -> TwinSweep | None:
    # A twin has the dataset's own classes, which are not those that `one_vs_all` asks about.
    if not (isinstance(data, DatasetSource) and data.one_vs_all is None and facts and has_twin(facts)):
        return None
    caveat = " The twin has no edge features." if facts.edge_features else ""
    return {"text": _TEXT + caveat, "spec": twin_sweep(data.name, facts)}
