"""Runs `train` trials: each model in turn, on one draw of the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
import torch

from gatcore import seeds
from gatcore.nn import GraphLayer, Network, pack_network
from gatcore.records import Kept, KeptKind, ModelRecord, TrialOutput
from gatcore.runtime import Progress, Runtime, part_of
from gatcore.specs.point import Point, Work
from gatcore.specs.section import ModelOptions
from gatcore.training.accuracy import accuracy_metrics
from gatcore.training.amp import amp_bp
from gatcore.training.batches import Loader
from gatcore.training.construction import start_from_construction
from gatcore.training.dictionary import STEPS_PER_EPOCH
from gatcore.training.fit import Lessons, fit
from gatcore.training.inspection import Inspection
from gatcore.training.options import AmpBp, Constructible, GraphModel, Mlp, Training
from gatcore.training.sources import Contextual, DictionaryLookup, TrainedCsbm
from gatcore.training.tasks import Task, draw_task


def run(work: Work, runtime: Runtime, progress: Progress) -> Iterator[TrialOutput]:
    for done, (point, index) in enumerate(work):
        trial = Trial(point, index, draw_task(point.data, point.seed, index, runtime), runtime)
        within = part_of(progress, done, 1, len(work))
        models = {
            model.name: trial.run(model, part_of(within, position, 1, len(point.models)))
            for position, model in enumerate(point.models)
        }
        within(1)
        yield TrialOutput({"point": point.index, "trial": index, "models": models}, trial.kept)


@contextmanager
def _torch_state(runtime: Runtime, key: int) -> Iterator[None]:
    """Seeds torch and sets its threads, and afterwards gives the caller's own state back."""
    threads = torch.get_num_threads()
    device = torch.device(runtime.device)
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(key)
        torch.set_num_threads(runtime.threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@dataclass
class Trial:
    point: Point
    index: int
    task: Task
    runtime: Runtime
    kept: list[Kept] = field(default_factory=list)

    def run(self, model: ModelOptions, progress: Progress) -> ModelRecord:
        with _torch_state(self.runtime, seeds.key(self.point.seed, self.index, "weights")):
            if isinstance(model, AmpBp):
                return self._infer(model, progress)
            assert isinstance(model, Mlp)
            return self._train(model, progress)

    def network(self, model: Mlp) -> Network:
        data = self.point.data
        shape = self.task.features.shape[1], len(self.task.class_names)
        embedding = data.embedding if isinstance(data, DictionaryLookup) else None
        network = Network(model.type, *shape, embedding=embedding, **model.network_options())
        if isinstance(model, Constructible) and model.R is not None:
            assert isinstance(data, TrainedCsbm)
            start_from_construction(network, data, model.R)
        for layer in network.layers:
            if isinstance(layer, GraphLayer):
                layer.backend = self.runtime.backend_name
        return network.to(self.runtime.device)

    def lessons(self, model: Mlp, training: Training) -> Lessons:
        task = self.task
        loader = Loader(self.runtime.device, self_loops=isinstance(model, GraphModel) and model.self_loops)
        whole, validation = loader.whole(task), loader.targets(task.labels, task.split.val)
        if task.permutations is None or training.batch_size is None:
            return Lessons(repeat(whole), 1, whole, validation)
        batches = loader.lookups(task.permutations, training.batch_size, self._generator("batches"))
        return Lessons(batches, STEPS_PER_EPOCH, whole, validation)

    def _train(self, model: Mlp, progress: Progress) -> ModelRecord:
        training = self.point.settings
        assert isinstance(training, Training)
        network, lessons = self.network(model), self.lessons(model, training)
        history = fit(network, lessons, training, progress)
        record = ModelRecord(metrics={}, heads=[], diverged=True)
        if self.index == 0:
            record["curves"] = history.curves()
        x, graph, _ = lessons.evaluated
        with torch.no_grad():
            logits = network(x, graph).cpu().numpy()
        if history.diverged or not np.isfinite(logits).all():
            return record
        record["diverged"] = False
        record["metrics"] = accuracy_metrics(logits, self.task, self.point.data)
        record["metrics"] |= {"epochs": history.standings[-1].epoch, "best_epoch": history.best_epoch}
        if isinstance(model, GraphModel):
            inspection = Inspection(graph, self.task, self.point, self.index)
            inspection.add_network(network, x)
            record["heads"] = inspection.heads
            record["metrics"] |= inspection.metrics
            if inspection.keeps_edges:
                self._keep(model, "edges", inspection.packed_edges())
        if self.index == 0 and "weights" in self.point.keep:
            self._keep(model, "weights", pack_network(network))
        return record

    def _infer(self, model: AmpBp, progress: Progress) -> ModelRecord:
        data, task = self.point.data, self.task
        assert isinstance(data, Contextual)
        log_odds = amp_bp(task, data, model.iterations, self._generator("weights"), progress)
        correct = ((log_odds > 0) == task.labels)[task.split.test]
        if not data.train_fraction and 2 * correct.sum() < len(correct):
            log_odds = -log_odds
        logits = np.stack([np.zeros_like(log_odds), log_odds], axis=1)
        return {"metrics": accuracy_metrics(logits, task, data), "heads": []}

    def _generator(self, purpose: str) -> np.random.Generator:
        return seeds.generator(self.point.seed, self.index, purpose)

    def _keep(self, model: ModelOptions, kind: KeptKind, data: bytes) -> None:
        self.kept.append(Kept(self.point.index, model.name, kind, data))
