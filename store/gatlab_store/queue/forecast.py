"""What the live workers would find stored of a job, and what the rest would cost.

It only shapes the estimate and the cut. Each shard looks again, with its own worker's keys.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import select

from gatcore.cost import Cost
from gatcore.experiments.assessment import cost_of
from gatcore.experiments.keys import Environment, content_keys
from gatcore.experiments.plan import Plan
from gatlab_store.data.datasets import DatasetRecord, get_dataset
from gatlab_store.data.reuse import stored_trials
from gatlab_store.database import Database
from gatlab_store.errors import DatasetNotFound
from gatlab_store.queue.sharding import Stretch
from gatlab_store.queue.workers import IS_LIVE, live_speeds
from gatlab_store.tables import workers

_LIVE_SETUPS = select(*workers.c["device_class", "environment", "offers"]).where(IS_LIVE)


class Forecast(NamedTuple):
    stretches: Sequence[Sequence[Stretch]] = ()
    """Those of each point. It is empty if nothing is stored."""
    device_class: str | None = None
    """Of the workers that can reuse them."""


class _Setup(NamedTuple):
    device_class: str
    environment: Environment
    layers: dict[str, str]


def forecast(database: Database, plan: Plan, costs: Sequence[Cost]) -> Forecast:
    """Where the workers differ, it goes by those that would find the most."""
    if not (plan.reuse and (setups := _setups(database, plan))):
        return Forecast()
    datasets = dict(_datasets(database, plan))
    digests = {name: it.digest for name, it in datasets.items()}
    points = [(point, plan.candidates(point)) for point in map(plan.point, range(plan.size))]

    def stored_for(setup: _Setup) -> list[list[int]]:
        keys = [content_keys(plan, *it, setup.environment, digests, setup.layers) for it in points]
        found = stored_trials(database, {key for some in keys for key in some}, plan.trials, plan.keep)
        return [[found.get(key, 0) for key in some] for some in keys]

    stored, setup = max(
        ((stored_for(setup), setup) for setup in setups),
        key=lambda it: sum(bits.bit_count() for of_point in it[0] for bits in of_point),
    )
    if not any(map(any, stored)):
        return Forecast()
    speed = live_speeds(database).usual(plan.device, plan.trains)

    @cache
    def cost_without(index: int, places: frozenset[int]) -> Cost:
        point, candidates = points[index]
        if not places or len(places) == len(candidates):
            return Cost(0, 0) if places else costs[index]
        dataset = datasets.get(getattr(point.data, "name", ""))
        rest = [it for at, it in enumerate(candidates) if at not in places]
        return cost_of(point, rest, point.data.size(dataset.facts if dataset else None)).at_speed(speed)

    stretches = [
        [Stretch(trials, places, cost_without(index, places)) for trials, places in _alike(bits, plan.trials)]
        for index, bits in enumerate(stored)
    ]
    return Forecast(stretches, setup.device_class)


def _setups(database: Database, plan: Plan) -> list[_Setup]:
    found: list[_Setup] = []
    with database.read() as connection:
        for device_class, environment, offers in connection.execute(_LIVE_SETUPS):
            layers = {it["name"]: it["version"] for it in offers if it["kind"] == "layer"}
            setup = _Setup(device_class, environment, layers)
            if environment and plan.device in ("auto", device_class) and setup not in found:
                found.append(setup)
    if len(found) > 1:
        # The job must not be tied to a class of device on which it cannot run.
        needed = plan.layer_names()
        found = [
            it
            for it in found
            if needed <= it.layers.keys() and plan.plugin_types <= it.environment["plugins"].keys()
        ]
    return found


def _datasets(database: Database, plan: Plan) -> Iterator[tuple[str, DatasetRecord]]:
    for name in plan.dataset_names:
        with suppress(DatasetNotFound):  # A public graph that has not been downloaded has no trials either.
            yield name, get_dataset(database, name)


def _alike(stored: Sequence[int], trials: int) -> Iterator[tuple[range, frozenset[int]]]:
    """Cuts the trials wherever the set of stored candidates changes. `stored` has each one's bits."""
    changes = {0, trials}
    for bits in set(stored):
        changes.update(it.start() for it in re.finditer("1", f"{bits ^ (bits << 1):b}"[::-1]))
    for start, stop in pairwise(sorted(changes)):
        yield range(start, stop), frozenset(at for at, bits in enumerate(stored) if bits >> start & 1)
