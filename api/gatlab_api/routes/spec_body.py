"""A request's body as a validated plan, and what is done with that plan."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fastapi.concurrency import run_in_threadpool

from gatcore.cost import Cost
from gatcore.errors import SpecError, pointer, spec_error
from gatcore.experiments.plan import Plan, make_plan, sections_at_most
from gatlab_api.http.dependencies import Apart
from gatlab_api.imports.supervisor import dataset_facts, dataset_twins
from gatlab_api.service import service_of
from gatlab_store.database import Database
from gatlab_store.queue.workers import live_speeds

T = TypeVar("T")

# Within both bounds, planning takes a few milliseconds.
_SMALL_BYTES = 8_000
_SMALL_SECTIONS = 250


class Planned(NamedTuple):
    plan: Plan
    costs: list[Cost]
    request: dict[str, Any]
    """What an idempotency key stands for: the resolved spec, without a `metric` that the data decided."""
    written: dict[str, Any]


def parse_json(body: bytes) -> object:
    """NaN and the like pass, so that validation can point at their field."""
    try:
        return _without_repeats(json.loads(body, object_pairs_hook=tuple), ())
    except SpecError:
        raise
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise spec_error("", f"the body is not JSON: {error.msg} ({place})") from None
    except UnicodeDecodeError as error:
        raise spec_error("", f"the body is not UTF-8 text (byte {error.start})") from None
    except ValueError:
        raise spec_error("", "the body holds a number with too many digits") from None
    except RecursionError:
        raise spec_error("", "the body is nested too deeply") from None


def _without_repeats(value: Any, path: tuple[str | int, ...]) -> object:
    """Turns tuples of pairs into objects. A parser would silently keep the last of two equal names."""
    if isinstance(value, list):
        return [_without_repeats(item, (*path, index)) for index, item in enumerate(value)]
    if not isinstance(value, tuple):
        return value
    fields = {}
    for name, item in value:
        if name in fields:
            raise spec_error(pointer(*path, name), "is given twice")
        fields[name] = _without_repeats(item, (*path, name))
    return fields


async def with_plan(apart: Apart, use: Callable[[Database, Planned], T], may_download: bool) -> T:
    """A small spec is planned at once, so that the editor never waits behind a large one."""
    # Any content type will do, since `curl -d` calls JSON a form. The guard keeps other sites' forms out.
    body = await apart.request.body()
    errand = partial(_plan_and_use, use, body, apart.caller.name, may_download)
    if len(body) <= _SMALL_BYTES and sections_at_most(parse_json(body)) <= _SMALL_SECTIONS:
        return await run_in_threadpool(errand, service_of(apart.request).database)
    return await apart("planning", errand)


def _plan_and_use(
    use: Callable[[Database, Planned], T], body: bytes, owner: str, may_download: bool, database: Database
) -> T:
    return use(database, plan_request(body, owner, may_download, database))


def plan_request(body: bytes, owner: str, may_download: bool, database: Database) -> Planned:
    written: Any = parse_json(body)
    facts = dataset_facts(database, owner, may_download)
    plan, costs = make_plan(
        written, database.settings, facts, live_speeds(database), dataset_twins(database, owner)
    )
    request = {name: value for name, value in plan.spec.items() if name != "metric" or written.get(name)}
    return Planned(plan, costs, request, written)
