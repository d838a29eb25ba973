"""The plan of a stored job, for reading its results. Its plug-ins may have gone or changed since it ran."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from pydantic import Field, create_model

from gatcore.ansatz.models import RESERVED
from gatcore.experiments.kinds import PLUGINS
from gatcore.experiments.plan import Plan
from gatcore.model import Model
from gatcore.results.metrics import with_twins
from gatcore.results.metrics.metric import Metric, Rate, Threshold
from gatcore.specs.sweep import Axis

Declared = dict[str, Any]
"""A metric as JSON."""

_METRIC_CLASSES = {it.__name__: it for it in (Rate, Threshold, Metric)}


def declared_metrics(plan: Plan) -> list[Declared]:
    """What figures and tables need to know of the metrics that the plan's plug-ins bring."""
    brought = (it for name in sorted(plan.plugin_types) for it in PLUGINS[name].model.reported_metrics)
    return [_as_json(metric) for metric in with_twins(brought).values()]


def _as_json(metric: Metric) -> Declared:
    values = {it.name: getattr(metric, it.name) for it in fields(Metric)}
    kind = next(name for name, it in _METRIC_CLASSES.items() if isinstance(metric, it))
    return {"class": kind} | {name: it for name, it in values.items() if it not in (math.inf, -math.inf)}


def _from_json(declared: Declared) -> Metric:
    return _METRIC_CLASSES[declared["class"]](
        **{name: it for name, it in declared.items() if name != "class"}
    )


class StoredPlan(Plan):
    """Each plug-in has a stand-in, so it runs nothing. Any row's `point` shows which ranges were rounded."""

    def __init__(self, spec: dict[str, Any], declared: Sequence[Declared], any_point: Mapping[str, Any]):
        self._declared, self._any_point = declared, any_point
        super().__init__(spec)

    def _model_class(self, entry: dict[str, Any]) -> type[Model]:
        found, is_fixed = super()._model_class(entry), entry.get("fixed") is True or not self.trains
        if found and (entry["type"] in RESERVED or not is_fixed):
            return found
        options: dict[str, Any] = dict.fromkeys(entry.keys() - Model.model_fields.keys(), Any)
        for path in (*self._top.sweep, *self._top.tune):
            for prefix in (f"models.{entry.get('name')}.", "models.*."):
                if path.startswith(prefix):
                    name, _, key = path.removeprefix(prefix).partition(".")
                    options[name] = dict[str, Any] if key else options.get(name, Any)
        declarations: dict[str, Any] = {
            f"option_{at}": (kind, Field(None, alias=name)) for at, (name, kind) in enumerate(options.items())
        }
        stand_in = create_model("StandIn", __base__=Model, **declarations)
        # Release 0.1.0 stored no metrics with its jobs.
        installed = found.reported_metrics if found else ()
        stand_in.reported_metrics = [_from_json(it) for it in self._declared] or installed
        return stand_in

    def _expand(self, group: str, path: str, whole: bool | None) -> Axis:
        return super()._expand(group, path, True if type(self._any_point.get(path)) is int else whole)
