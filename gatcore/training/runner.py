"""Trains one model in one trial."""

import numpy as np
import torch

from gatcore.arrays import Floats
from gatcore.kernels.operands import Scores
from gatcore.model import Answer, Trial
from gatcore.nn import GraphLayer, Network, pack_network
from gatcore.nn.blocks import ResidualBlock
from gatcore.nn.own import LayerClass
from gatcore.results.records import KeptKind, ModelRecord, Symptom
from gatcore.runtime import Progress
from gatcore.training.checkpoint import Checkpointer
from gatcore.training.construction import start_from_construction
from gatcore.training.data import TrainingData, training_data
from gatcore.training.fit import fit
from gatcore.training.inspection import Inspection
from gatcore.training.model import Constructible, ReadsEdges, TrainedModel
from gatcore.training.passes import whole_logits
from gatcore.training.settings import Training
from gatcore.training.torch_state import seeded_torch


def train(model: TrainedModel, trial: Trial, progress: Progress) -> Answer:
    training = trial.point.settings
    assert isinstance(training, Training)
    # Loaded before the seeding, because a user's file may draw or seed as it is first imported.
    layer_class = trial.runtime.load_layer(name) if (name := model.required_layer()) else None
    with seeded_torch(trial):
        network = build_network(model, trial, layer_class)
        data = training_data(model, network, trial, training)
        history = fit(network, data, training, progress, Checkpointer(model, trial))
        logits, is_sampled = whole_logits(network, data.whole).cpu().numpy(), training.neighbours is not None
        record = ModelRecord(metrics={}, heads=[], diverged=history.diverged or not np.isfinite(logits).all())
        if trial.index == 0:
            record["curves"] = history.curves()
        if record["diverged"]:
            return Answer(None, record)
        record["metrics"] = {"epochs": history.scores[-1].epoch, "best_epoch": history.best_epoch}
        symptoms: list[Symptom] = ["still_improving"] if history.was_still_improving() else []
        if is_sampled and model.required_layer():
            symptoms.append("own_layer_sampled")
        kept: dict[KeptKind, bytes] = {}
        if model.reads_graph:
            calls_edges = isinstance(model, Constructible) and model.depth == 1
            inspection = Inspection(data.whole, trial, model.depth, calls_edges)
            inspection.add_network(network)
            if inspection.sampled_targets and inspection.heads:
                symptoms.append("partly_inspected")
            record["heads"] = inspection.heads
            record["metrics"] |= inspection.metrics
            if inspection.heads and trial.keeps("edges"):
                kept["edges"] = inspection.packed_edges()
        if symptoms:
            record["symptoms"] = symptoms
        if trial.keeps("weights"):
            kept["weights"] = pack_network(network)
        flattened = _flatten(network, data) if model.is_also_flattened else None
    return Answer(logits, record, kept, flattened)


def _flatten(network: Network, data: TrainingData) -> Floats:
    """Makes the network's attention uniform for good, and gives its logits."""
    for layer in network.layers:
        if isinstance(layer, GraphLayer):
            layer.uniform = True
    return whole_logits(network, data.whole).cpu().numpy()


def _standardise_edges(network: Network, features: Floats) -> None:
    """The network holds the scale, so that its kept weights take the features as the data has them."""
    for column, values in enumerate(features.T if len(features) else ()):
        network.edge_mean[column] = values.mean(dtype=np.float64)
        network.edge_spread[column] = float(np.float32(values.std(dtype=np.float64))) or 1.0


def build_network(model: TrainedModel, trial: Trial, layer_class: LayerClass | None = None) -> Network:
    data, sample = trial.point.data, trial.sample
    of_edges = sample.edge_features if isinstance(model, ReadsEdges) and model.edge_features else None
    network = Network(
        in_features=sample.feature_rows(slice(0)).shape[1],
        classes=len(sample.class_names),
        embedding=data.input_embedding,
        layer_class=layer_class,
        edge_dim=None if of_edges is None else of_edges.shape[1],
        **model.network_options(),
    )
    if of_edges is not None and not network.weighs_edges and getattr(data, "scaling", None) != "none":
        _standardise_edges(network, of_edges)
    if isinstance(model, Constructible) and model.R is not None:
        start_from_construction(network, data, model.R)
    imposed = None
    if vectors := model.imposed_scores(trial):
        u, v = (torch.tensor(it[:, None], device=trial.runtime.device) for it in vectors)
        imposed = Scores(u, v)
    for layer in network.modules():
        if isinstance(layer, GraphLayer):
            layer.backend, layer.imposed = trial.runtime.backend_name, imposed
        elif isinstance(layer, ResidualBlock):
            layer.backend = trial.runtime.backend_name
    return network.to(trial.runtime.device)
