"""What a source is."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from gatcore import seeds
from gatcore.arrays import Floats, Integers, Mask
from gatcore.datasets.dataset import Dataset, DatasetFacts
from gatcore.datasets.splits import Split, stratified_split
from gatcore.graphs.edge_features import EdgeFeatures, ListedFeatures
from gatcore.results.metrics import Metric
from gatcore.sources.projection import MOST_CLASSES, project_on_means
from gatcore.sources.sample import Projection, Sample
from gatcore.specs.section import UNSWEPT, FieldError, OnlyFor, Section, Share

Need = Literal[
    "graph",
    "any_graph",
    "labels",
    "features",
    "classes",
    "edge_features",
    "csbm",
    "two_class_law",
    "law",
    "contextual",
]
"""What a model may need.

- `graph`: nothing but a graph. Labels are hidden unless there are two classes.
- `any_graph`: the same, but it uses the classes and the features where there are any.
- `labels`: training labels.
- `features`: the features of two classes. `classes` is the same for any number of them.
- `edge_features`: `classes`, and one number on each edge.
- `csbm`: the first paper's law, which has two equal classes and no chances but p and q.
- `two_class_law`, `law`: the law of any `csbm` with two classes, or with any number.
- `contextual`: the law of that source.
"""
WITH_MANY_CLASSES: Sequence[Need] = ("any_graph", "classes", "edge_features", "law")
FROM_FEATURES: Sequence[Need] = ("features", "classes", "edge_features")
"""The needs of models that find the classes' means from the training nodes."""

LoadDataset = Callable[[str], Dataset]
TRAINING = OnlyFor("train")
EdgeNoise = Annotated[
    float, Field(ge=0, le=1000, description="Random edges to add, per existing edge"), TRAINING
]
TrainFraction = Annotated[Share, Field(description="Share of nodes whose labels are learnt from"), TRAINING]
ValFraction = Annotated[Share, Field(description="Share of nodes that decide when to stop"), TRAINING]


class Size(NamedTuple):
    """What the estimates of time and memory know about a trial's data."""

    nodes: int
    edges: float
    """Each direction of an edge counts."""
    features: int
    feature_values: float
    """How many are stored: nodes x features, unless the features are sparse."""
    classes: int
    hashed: bool = False
    """Whether the graph is drawn as a `HashedGraph`, which visits every pair and stores none."""
    graphs: int = 1
    """How many separate graphs lie side by side in the sample, for a source with `batches`."""
    class_sizes: Sequence[float] = ()
    """The labelled nodes of each class. Leave it out if all the nodes are labelled, in equal classes."""
    distinct_samples: int | None = None
    """After so many trials the samples repeat, in the same order. None if they never do."""
    train_share: float = 0.6
    """Of all the nodes."""
    edge_features: int = 0
    """How many numbers each edge has."""
    edge_weights: bool = False
    """Whether that is one number, which is never negative."""

    @property
    def labelled_by_class(self) -> Sequence[float]:
        return self.class_sizes or [self.nodes / max(self.classes, 1)] * self.classes

    @property
    def largest_class(self) -> float:
        """The share of the labelled nodes that the commonest class has."""
        return max(self.labelled_by_class, default=0) / (sum(self.labelled_by_class) or 1)


class Obstacle(NamedTuple):
    """Why a source cannot give a model what it needs."""

    lacking: str
    """Completes the sentence 'The model needs …'."""
    field: str | None = None
    """The source's field that would mend it."""


class Source(Section):
    """The `data` section of a spec. Its pydantic fields are its options, and can be swept.

    A source must write `size` and `draw`. Its module must import neither torch nor numba.
    """

    source: Annotated[str, UNSWEPT]

    kinds: ClassVar[Sequence[str]] = ("ansatz", "train")
    """The kinds of experiment that can use it."""
    option_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults for the options of trained models, and for the `training` section."""
    rescaling: ClassVar[Sequence[str]] = ()
    """Fields that only `scales` reads. Fixed-weight models share one draw among all their values."""
    captioned: ClassVar[Sequence[str] | None] = None
    """The fields that a figure's caption shows; by default, all."""
    attention_caveat: ClassVar[str] = (
        "Degrees vary, so groups differ even under uniform attention; γ·|Nᵢ| allows for that."
    )
    reported_metrics: ClassVar[Sequence[Metric]] = ()
    """Metrics that are measured on this source alone."""
    shares_nodes: ClassVar[bool] = False
    """Whether all trials use one graph's nodes. Its samples then have a `split_index`."""
    scores_all_nodes: ClassVar[bool] = False
    """Whether `node_accuracy` counts every node. Otherwise it counts the test nodes."""
    steps_per_epoch: ClassVar[int | None] = None
    """Set by a source whose training steps take `batches`, and not the sample itself."""

    def size(self, facts: DatasetFacts | None) -> Size:
        """`facts` describes the dataset of a source that names one."""
        raise NotImplementedError

    def draw(self, seed: int, trial: int, load_dataset: LoadDataset) -> Sample:
        """One trial's data. Take all randomness from `gatcore.seeds.generator(seed, trial, purpose)`."""
        raise NotImplementedError

    @property
    def usual_fixed_models(self) -> list[str]:
        return ["linear", "gcn", "gat", "mlp_gat"]

    @property
    def has_equal_classes(self) -> bool:
        """Whether its law gives all classes one size, so that accuracy is as good as any metric."""
        return False

    @property
    def usual_trained_models(self) -> list[str]:
        return ["mlp", "gcn", "gat", "gatv2"]

    @property
    def heterophilous(self) -> bool:
        """Whether neighbours are known to tend to differ in class."""
        return False

    @property
    def varies_with_seed(self) -> bool:
        """False if two trials with the same split have the same data."""
        return True

    @property
    def input_embedding(self) -> int | None:
        """Where the features are indicators, the width of the embeddings that a network gives them."""
        return None

    @property
    def variables(self) -> dict[str, float]:
        """The numbers that formulas in other sections may name."""
        fields = self.model_dump(by_alias=True)
        return {name: value for name, value in fields.items() if type(value) in (int, float)}

    def check(self, facts: DatasetFacts | None) -> None:
        """Raises `FieldError` where the fields do not suit each other or the dataset."""

    def obstacle(self, need: Need, facts: DatasetFacts | None) -> Obstacle | None:
        """None if the source offers what is needed."""
        lawful = "csbm" if need in ("csbm", "two_class_law", "law") else need == "contextual" and need
        if lawful and lawful != self.source:
            return Obstacle(f"to know the data's law, so it runs only on the source {lawful!r}")
        if need not in FROM_FEATURES:
            return None
        size = self.size(facts)
        if need == "features" and size.classes != 2:
            return Obstacle(f"two classes, not {size.classes}, because its weights are fixed")
        if size.classes > MOST_CLASSES:
            return Obstacle(f"at most {MOST_CLASSES:,} classes, not {size.classes:,}")
        if need == "edge_features" and size.edge_features != 1:
            return Obstacle(
                f"one number on each edge, and this data has {size.edge_features or 'none'}. "
                "Import a dataset with one name in edge_feature_columns"
            )
        return None

    def world_statistics(self) -> dict[str, float]:
        """What a graph drawn from this law is like on average, beyond what its fields say."""
        return {}

    def notes(self) -> list[str]:
        """What a reader of any result on this data should know."""
        return []

    def project(self, sample: Sample, seed: int, trial: int, load_dataset: LoadDataset) -> Projection | None:
        """What fixed-weight models see of a sample's features. None if there is nothing to see."""
        return project_on_means(sample.features, sample.labels, sample.split.train, len(sample.class_names))

    def project_edges(self, sample: Sample, seed: int, trial: int) -> EdgeFeatures:
        """What they see of its one edge feature. A loop gets the mean over all edges."""
        assert sample.edge_features is not None
        values = sample.edge_features[:, 0].astype(np.float64)
        return ListedFeatures(sample.stored_graph, values, float(values.sum() / max(len(values), 1)))

    def scales(self, projection: Projection) -> tuple[float, float]:
        """The ‖μ‖ and σ for which z = ‖μ‖ y + σ · noise."""
        return projection.half_distance, 1.0

    def batches(self, seed: int, trial: int, size: int) -> Iterator[Sample]:
        """Endless samples to train on, for a source with `steps_per_epoch`."""
        raise NotImplementedError

    def attention_groups(self, sample: Sample) -> Integers:
        """The class that each node has in the summaries of trained attention."""
        return sample.labels

    def attention_matrix(self, gamma: Floats, proper: Mask) -> Floats | None:
        """An example to show, taken from γ on all edges. `proper` marks those that are not loops."""
        return None


class RandomSource(Source):
    """A source whose nodes are split anew in each trial, class by class. The rest are test nodes."""

    train_fraction: TrainFraction = 0.6
    val_fraction: ValFraction = 0.2

    @model_validator(mode="after")
    def _leaves_test_nodes(self) -> Self:
        if self.train_fraction + self.val_fraction >= 1:
            raise FieldError("train_fraction", "train_fraction and val_fraction leave no test nodes")
        return self

    def obstacle(self, need: Need, facts: DatasetFacts | None) -> Obstacle | None:
        if need in ("labels", *FROM_FEATURES) and not self.train_fraction:
            return Obstacle("training nodes: at 0 it has nothing to learn from", "train_fraction")
        return super().obstacle(need, facts)

    def draw_split(self, labels: Integers, seed: int, trial: int) -> Split:
        generator = seeds.generator(seed, trial, "split")
        split = stratified_split(labels, generator, self.train_fraction, self.val_fraction)
        if self.train_fraction:
            return split
        return Split(np.zeros_like(split.train), split.val, split.test | split.train)


def check_room_for_edges(size: Size) -> None:
    if size.edges > size.nodes * (size.nodes - 1) + 1:
        raise FieldError("edge_noise", "asks for more new edges than there are unjoined pairs")
