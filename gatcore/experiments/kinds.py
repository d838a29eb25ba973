"""The kinds of experiment: which sources and models each takes, and what it reports."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, create_model

from gatcore.ansatz.cost import cost_together
from gatcore.ansatz.model import FixedModel
from gatcore.ansatz.models import MODELS as BUILT_IN_FIXED_MODELS
from gatcore.ansatz.models import load_plugins
from gatcore.ansatz.threshold import SearchSettings, ThresholdSearch
from gatcore.arrays import Mask
from gatcore.cost import Cost, keeping_one, one_after_another
from gatcore.experiments import diagnosis
from gatcore.experiments.contenders import Candidate
from gatcore.experiments.spec import Spec
from gatcore.majority import Majority
from gatcore.model import Model, Point, Trial
from gatcore.results.metrics.metric import NodeMetric, Part
from gatcore.results.records import KeptKind
from gatcore.sources import SOURCES
from gatcore.sources.source import Need, Size, Source
from gatcore.specs.section import UNSWEPT, FieldError, Section, for_kind
from gatcore.training.cost import trial_cost
from gatcore.training.model import TrainedModel
from gatcore.training.models import MODELS as TRAINED_MODELS
from gatcore.training.probes import PROBES
from gatcore.training.settings import Training

_SCORED_NEEDS: dict[Need, Need] = {"graph": "features", "any_graph": "classes"}

PLUGINS = load_plugins()
FIXED_MODELS = BUILT_IN_FIXED_MODELS | {name: plugin.model for name, plugin in PLUGINS.items()}


class Kind:
    """`ansatz`, which measures fixed-weight models. The other kinds say how they differ from it."""

    name = "ansatz"
    settings: ClassVar[tuple[str, type[Section]] | None] = None
    """The name and class of the kind's own section."""
    fields: Sequence[str] = ("models", "sweep", "sample", "baseline")
    """The fields of a spec that it takes, beyond those that every kind does."""
    trains = False
    """Whether its models learn. They then run one by one, and may get a shard each."""
    compares_nodes = False
    """Whether each node's outcome is recorded on random graphs too, and not only on datasets."""
    keeps: Sequence[KeptKind] = ("edges", "predictions")
    counted: Sequence[Literal["censored", "diverged"]] = ()
    """The kinds of unusual trial that each row counts."""
    shares_samples = True
    """Whether points that differ only in the source's `rescaling` fields can share a sample."""

    @cached_property
    def sources(self) -> dict[str, type[Source]]:
        return {
            name: for_kind(source, self.name) for name, source in SOURCES.items() if self.name in source.kinds
        }

    @cached_property
    def models(self) -> dict[str, type[Model]]:
        """A plug-in keeps its name."""
        return {**FIXED_MODELS, "majority": FIXED_MODELS.get("majority", Majority)}

    @cached_property
    def foreign_fields(self) -> set[str]:
        return {name for kind in KINDS.values() for name in kind.fields}.difference(self.fields)

    def expand(self, spec: Spec, source: type[Source]) -> Spec:
        """The experiment that the spec stands for."""
        return spec

    def check_data(self, size: Size, metric: str | None) -> None:
        """Raises `SpecError` where the data cannot answer the kind's question."""

    def model_class(self, entry: dict[str, Any]) -> type[Model] | None:
        """The class of an entry of `models`, which may be half written."""
        return self.models.get(entry["type"]) if isinstance(entry.get("type"), str) else None

    def usual_models(self, data: Source) -> list[str]:
        return data.usual_fixed_models

    def as_run(self, model: Model, point: Point) -> Model:
        return model

    def need_of(self, model: Model) -> Need:
        return model.needs

    def check(self, point: Point, model: Model, size: Size) -> None:
        """Raises `FieldError` where the kind's own section does not suit the model or the data."""

    def cost(self, point: Point, candidates: Sequence[Candidate], size: Size) -> Cost:
        return cost_together([it for it in point.models if isinstance(it, FixedModel)], point.data, size)

    def nodes_of(self, part: Part, trial: Trial) -> Mask | None:
        """The nodes that a metric counts; None for all of them."""
        return None if trial.point.data.scores_all_nodes else trial.sample.split.test

    def measures(self, metric: NodeMetric, data: Source) -> bool:
        """With nothing trained there is one accuracy, and classes of equal size need no other score."""
        if metric.nodes in ("train", "val") or metric.name == "test_accuracy":
            return False
        return not (data.has_equal_classes and metric.name in ("test_balanced_accuracy", "test_roc_auc"))


class ThresholdKind(Kind):
    """Finds the signal that each fixed-weight model needs."""

    name = "threshold"
    settings = "threshold", SearchSettings
    fields = (*Kind.fields, "threshold")
    keeps = ()
    counted = ("censored",)

    @cached_property
    def models(self) -> dict[str, type[Model]]:
        return {name: model for name, model in FIXED_MODELS.items() if model.classifies_nodes}

    def as_run(self, model: Model, point: Point) -> Model:
        search = {"type": model.type, "name": model.name, "searched": model, "settings": point.settings}
        return ThresholdSearch.model_validate(search)

    def cost(self, point: Point, candidates: Sequence[Candidate], size: Size) -> Cost:
        return one_after_another([candidate.model.estimate_cost(point, size) for candidate in candidates])


class TrainKind(Kind):
    """Learns weights from the training nodes. Fixed-weight models may stand beside the trained ones."""

    name = "train"
    settings = "training", Training
    fields: Sequence[str] = (*Kind.fields, "training", "recipe", "tune")
    trains = True
    keeps: Sequence[KeptKind] = ("edges", "weights", "predictions")
    counted = ("diverged",)
    shares_samples = False

    @cached_property
    def models(self) -> dict[str, type[Model]]:
        """Where a type is both trained and fixed, the trained model."""
        trained = {name: _with_flag(model, fixed=False) for name, model in TRAINED_MODELS.items()}
        return {**trained, **self._fixed_models, **trained}

    @cached_property
    def _fixed_models(self) -> dict[str, type[Model]]:
        return {name: _with_flag(model, fixed=True) for name, model in FIXED_MODELS.items()}

    def model_class(self, entry: dict[str, Any]) -> type[Model] | None:
        usual = super().model_class(entry)
        return self._fixed_models.get(entry["type"], usual) if usual and entry.get("fixed") is True else usual

    def usual_models(self, data: Source) -> list[str]:
        return data.usual_trained_models

    def need_of(self, model: Model) -> Need:
        """Every row is scored on the test nodes, so here a graph alone is not enough."""
        return _SCORED_NEEDS.get(model.needs, model.needs)

    def check(self, point: Point, model: Model, size: Size) -> None:
        assert isinstance(point.settings, Training)
        has_batches, is_sampled = (
            point.data.steps_per_epoch is not None,
            point.settings.neighbours is not None,
        )
        if is_sampled and has_batches:
            raise FieldError("neighbours", "applies to one large graph, and this data has many small ones")
        if not is_sampled and has_batches == (point.settings.batch_size is None):
            raise FieldError(
                "batch_size", "is a number on dictionary_lookup, and elsewhere needs `neighbours`"
            )
        if is_sampled and isinstance(model, TrainedModel):
            model.check_sampling(point.settings)
        if point.settings.monitor == "roc_auc" and size.classes != 2:
            raise FieldError("monitor", f"roc_auc needs two classes, and this data has {size.classes}")

    def cost(self, point: Point, candidates: Sequence[Candidate], size: Size) -> Cost:
        by_model: dict[str, list[Cost]] = {model.name: [] for model in point.models}
        for candidate in candidates:
            model = candidate.model
            by_model[model.name].append(
                cost_together([model], point.data, size)
                if isinstance(model, FixedModel)
                else model.estimate_cost(candidate.seen_from(point), size)
            )
        trainings = (it.settings for it in candidates if isinstance(it.model, TrainedModel))
        is_sampled = {getattr(it, "neighbours", None) is not None for it in trainings} == {True}
        whole = trial_cost(point, size, [keeping_one(costs) for costs in by_model.values()], is_sampled)
        alone = [trial_cost(point, size, [cost], is_sampled) for costs in by_model.values() for cost in costs]
        if any(candidate.values for candidate in candidates):
            # Each candidate then has a shard of its own, and draws the data again.
            apart = one_after_another(alone)
            whole = replace(whole, seconds=apart.seconds, gpu_seconds=apart.gpu_seconds)
        return replace(whole, longest_share=max(it.seconds for it in alone) / whole.seconds)

    def nodes_of(self, part: Part, trial: Trial) -> Mask | None:
        return None if part == "scored" else getattr(trial.sample.split, part)

    def measures(self, metric: NodeMetric, data: Source) -> bool:
        return data.scores_all_nodes or metric.name not in ("node_accuracy", "perfect")


class DiagnoseKind(TrainKind):
    """Asks whether attention helps. It is tuned training, whose models and grids the spec does not choose."""

    name = "diagnose"
    fields = ("effort",)
    keeps = ()
    compares_nodes = True

    @cached_property
    def sources(self) -> dict[str, type[Source]]:
        return KINDS["train"].sources

    @cached_property
    def models(self) -> dict[str, type[Model]]:
        return {}

    def model_class(self, entry: dict[str, Any]) -> type[Model] | None:
        return PROBES.get(str(entry.get("type")))

    def expand(self, spec: Spec, source: type[Source]) -> Spec:
        return diagnosis.expand(spec, source)

    def check_data(self, size: Size, metric: str | None) -> None:
        diagnosis.check_answerable(size, metric)

    def cost(self, point: Point, candidates: Sequence[Candidate], size: Size) -> Cost:
        return replace(super().cost(point, candidates, size), blame="/data")

    def measures(self, metric: NodeMetric, data: Source) -> bool:
        return metric.nodes != "scored"


def _with_flag(model: type[Model], fixed: bool) -> type[Model]:
    """Adds the option `fixed`, which chose this class. A plug-in that has such an option keeps its own."""

    def agrees(written: bool) -> bool:
        if written != fixed:
            raise ValueError(f"this type has no {'fixed-weight' if written else 'trained'} model")
        return written

    about = Field(fixed, exclude=not fixed, description="Use the theory's weights, and learn nothing")
    flag: Any = Annotated[bool, AfterValidator(agrees), UNSWEPT], about
    if "fixed" in model.model_fields:
        return model
    return create_model(model.__name__, __base__=model, __doc__=model.__doc__, fixed=flag)


KINDS = {kind.name: kind for kind in (Kind(), TrainKind(), ThresholdKind(), DiagnoseKind())}
