"""A request's body as a validated plan, and what is done with that plan."""

import json
import signal
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fastapi.concurrency import run_in_threadpool

from gatcore.cost import Cost
from gatcore.errors import SpecError, pointer, spec_error
from gatcore.experiments.plan import Plan, make_plan, sections_at_most
from gatlab_api.http.dependencies import Apart
from gatlab_api.imports.supervisor import dataset_facts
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
    plan = partial(plan_request, body, apart.caller.name, may_download)
    if len(body) <= _SMALL_BYTES and sections_at_most(parse_json(body)) <= _SMALL_SECTIONS:
        database = service_of(apart.request).database
        return await run_in_threadpool(lambda: use(database, plan(database)))
    return await apart("planning", partial(_within_time, plan, use))


def plan_request(body: bytes, owner: str, may_download: bool, database: Database) -> Planned:
    written: Any = parse_json(body)
    facts = dataset_facts(database, owner, may_download)
    plan, costs = make_plan(written, database.settings, facts, live_speeds(database))
    request = {name: value for name, value in plan.spec.items() if name != "metric" or written.get(name)}
    return Planned(plan, costs, request)


class _OutOfTime(BaseException):
    """No `except` on the way may take it for a fault of one field."""


def _within_time(
    plan: Callable[[Database], Planned], use: Callable[[Database, Planned], T], database: Database
) -> T:
    def interrupt(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, database.settings.max_planning_seconds)
    try:
        planned = plan(database)
    except _OutOfTime:
        limit = database.settings.describe("max_planning_seconds")
        raise spec_error(
            "", f"checking it takes more seconds than {limit}; use fewer points or models"
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return use(database, planned)
