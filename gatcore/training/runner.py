"""Trains one model in one trial."""

from itertools import repeat

import numpy as np
import torch

from gatcore.arrays import Floats
from gatcore.kernels.operands import Scores
from gatcore.model import Answer, Trial
from gatcore.nn import GraphLayer, Network, pack_network
from gatcore.nn.own import LayerClass
from gatcore.results.records import KeptKind, ModelRecord
from gatcore.runtime import Progress
from gatcore.training.batches import Loader
from gatcore.training.checkpoint import Checkpointer
from gatcore.training.construction import start_from_construction
from gatcore.training.fit import TrainingData, fit
from gatcore.training.inspection import Inspection
from gatcore.training.model import Constructible, GraphModel, TrainedModel
from gatcore.training.settings import Training
from gatcore.training.torch_state import seeded_torch


def train(model: TrainedModel, trial: Trial, progress: Progress) -> Answer:
    training = trial.point.settings
    assert isinstance(training, Training)
    # Loaded before the seeding, because a user's file may draw or seed as it is first imported.
    layer_class = trial.runtime.load_layer(name) if (name := model.required_layer()) else None
    with seeded_torch(trial):
        network, data = build_network(model, trial, layer_class), training_data(model, trial, training)
        history = fit(network, data, training, progress, Checkpointer(model, trial))
        x, graph, _ = data.evaluated
        with torch.no_grad():
            logits = network(x, graph).cpu().numpy()
        record = ModelRecord(metrics={}, heads=[], diverged=history.diverged or not np.isfinite(logits).all())
        if trial.index == 0:
            record["curves"] = history.curves()
        if record["diverged"]:
            return Answer(None, record)
        record["metrics"] = {"epochs": history.scores[-1].epoch, "best_epoch": history.best_epoch}
        if history.was_still_improving():
            record["symptoms"] = ["still_improving"]
        kept: dict[KeptKind, bytes] = {}
        if model.reads_graph:
            calls_edges = isinstance(model, Constructible) and model.depth == 1
            inspection = Inspection(graph, trial, model.depth, calls_edges)
            inspection.add_network(network, x)
            record["heads"] = inspection.heads
            record["metrics"] |= inspection.metrics
            if inspection.heads and trial.keeps("edges"):
                kept["edges"] = inspection.packed_edges()
        if trial.keeps("weights"):
            kept["weights"] = pack_network(network)
        flattened = _flatten(network, data) if model.is_also_flattened else None
    return Answer(logits, record, kept, flattened)


@torch.no_grad()
def _flatten(network: Network, data: TrainingData) -> Floats:
    """Makes the network's attention uniform for good, and gives its logits."""
    for layer in network.layers:
        if isinstance(layer, GraphLayer):
            layer.uniform = True
    logits: Floats = network(data.evaluated.x, data.evaluated.graph).cpu().numpy()
    return logits


def build_network(model: TrainedModel, trial: Trial, layer_class: LayerClass | None = None) -> Network:
    data, sample = trial.point.data, trial.sample
    network = Network(
        in_features=sample.features.shape[1],
        classes=len(sample.class_names),
        embedding=data.input_embedding,
        layer_class=layer_class,
        **model.network_options(),
    )
    if isinstance(model, Constructible) and model.R is not None:
        start_from_construction(network, data, model.R)
    imposed = None
    if vectors := model.imposed_scores(trial):
        u, v = (torch.tensor(it[:, None], device=trial.runtime.device) for it in vectors)
        imposed = Scores(u, v)
    for layer in network.modules():
        if isinstance(layer, GraphLayer):
            layer.backend, layer.imposed = trial.runtime.backend_name, imposed
    return network.to(trial.runtime.device)


def training_data(model: TrainedModel, trial: Trial, training: Training) -> TrainingData:
    source, sample = trial.point.data, trial.sample
    has_loops = isinstance(model, GraphModel) and model.self_loops and not model.separate_self
    loader = Loader(trial.runtime.device, self_loops=has_loops)
    (whole,), validation = loader.batches([sample]), loader.targets(sample.labels, sample.split.val)
    if source.steps_per_epoch is None or training.batch_size is None:
        return TrainingData(repeat(whole), 1, whole, validation)
    batches = loader.batches(source.batches(trial.point.seed, trial.index, training.batch_size))
    return TrainingData(batches, source.steps_per_epoch, whole, validation)
