"""Turns one trial's answers into its record."""

from collections.abc import Mapping, Sequence

import numpy as np

from gatcore.experiments.kinds import KINDS
from gatcore.majority import Majority
from gatcore.model import Answer, Model, Trial
from gatcore.results import outcomes
from gatcore.results.kept import pack_predictions
from gatcore.results.metrics import Accuracy, NodeMetric, Predictions
from gatcore.results.metrics.metric import Part
from gatcore.results.records import KeptKind, Metrics, ModelRecord, TrialRecord
from gatcore.runtime import ignore_progress

_MAJORITY = Majority(type="majority", name="majority")


class Scorer:
    """Measures the metrics of predictions on one trial's nodes."""

    def __init__(self, trial: Trial, metrics: Sequence[NodeMetric]) -> None:
        self._trial, self._kind = trial, KINDS[trial.point.kind]
        classes, data = len(trial.sample.class_names), trial.point.data
        self._metrics = [it for it in metrics if classes <= it.most_classes and self._kind.measures(it, data)]
        self._has_split = self._kind.nodes_of("test", trial) is not None
        self._split_index = trial.sample.split_index
        if self._split_index is None and self._kind.compares_nodes:
            self._split_index = trial.index

    def model_record(self, model: Model, answer: Answer) -> ModelRecord:
        if not model.classifies_nodes or answer.record.get("diverged"):
            return answer.record
        record = self._measure(answer, self._metrics)
        if answer.flattened is not None:
            of_test_nodes = [metric for metric in self._metrics if metric.nodes == "test"]
            record["flattened"] = self._measure(Answer(answer.flattened), of_test_nodes)
        return record

    def kept_outputs(self, answer: Answer) -> dict[KeptKind, bytes]:
        sample = self._trial.sample
        if "predictions" not in self._trial.point.keep or answer.scores is None:
            return answer.kept
        parts = sample.split._asdict() if self._has_split else {"test": sample.labels >= 0}
        predictions = Predictions(sample.labels, answer.scores)
        return {
            **answer.kept,
            "predictions": pack_predictions(
                predictions, sample.class_names, parts, sample.node_ids, answer.are_logits
            ),
        }

    def trial_record(self, models: Mapping[str, ModelRecord]) -> TrialRecord:
        trial, sample = self._trial, self._trial.sample
        record: TrialRecord = {"point": trial.point.index, "trial": trial.index, "models": dict(models)}
        if self._has_split and sample.split.train.any():
            accuracies = [
                it for it in self._metrics if type(it) is Accuracy and it.nodes in ("test", "scored")
            ]
            record["majority"] = self._measure(_MAJORITY.answer_trial(trial, ignore_progress), accuracies[:1])
        if self._split_index is not None:
            parts = {metric.held_out_part for metric in self._metrics} - {""}
            record["split"] = {
                "index": self._split_index,
                "reused": sample.split_is_reused,
                "test_to_train": int(sample.split.test.sum()) / max(int(sample.split.train.sum()), 1),
                "parts": {
                    it: outcomes.pack_part(sample.labels, getattr(sample.split, it)) for it in sorted(parts)
                },
            }
        return record

    def _measure(self, answer: Answer, metrics: Sequence[NodeMetric]) -> ModelRecord:
        parts: dict[Part, Predictions | None] = {}
        measured: Metrics = {}
        by_node: dict[str, str] = {}
        for metric in metrics:
            if metric.nodes not in parts:
                parts[metric.nodes] = self._predictions(answer, metric.nodes)
            predictions = parts[metric.nodes]
            measured[metric.name] = metric.measure(predictions) if predictions else None
            if self._split_index is None or not metric.held_out_part:
                continue
            if predictions and measured[metric.name] is not None:
                values = metric.per_node(predictions)
                by_node |= {} if values is None else {metric.name: outcomes.pack(values)}
        record: ModelRecord = {**answer.record, "metrics": measured | answer.record["metrics"]}
        if by_node:
            record["outcomes"] = by_node
        tested = parts.get("test") if self._has_split else None
        if tested and np.ptp(tested.labels) and not np.ptp(tested.classes.astype(np.intp)):
            record["symptoms"] = [*record.get("symptoms", ()), "one_class"]
        return record

    def _predictions(self, answer: Answer, part: Part) -> Predictions | None:
        labels, nodes = self._trial.sample.labels, self._kind.nodes_of(part, self._trial)
        if answer.scores is None or (nodes is not None and not nodes.any()):
            return None
        return (
            Predictions(labels, answer.scores)
            if nodes is None
            else Predictions(labels[nodes], answer.scores[nodes])
        )
