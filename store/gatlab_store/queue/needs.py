"""Which workers may run a job: those that offer its layers and plug-ins, in the versions that it has used."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, exists, insert, select, tuple_, update

from gatcore.experiments.plan import Plan
from gatlab_store.tables import job_needs, jobs

Kind = Literal["layer", "plugin"]


class Need(NamedTuple):
    kind: Kind
    name: str
    version: str
    """Empty while any will do."""


@dataclass(frozen=True)
class Offer:
    kind: Kind
    name: str
    version: str
    current: bool = True
    """False for an earlier version, which only finishes the jobs that began with it."""
    pending: bool = False
    """Whether it will be current as soon as the worker has read its file."""


NEED = job_needs.c["kind", "name", "version"]
HAS_ANY = exists().where(job_needs.c.job_id == jobs.c.id).label("has_needs")
ALL_MET = ~exists().where(job_needs.c.job_id == jobs.c.id, tuple_(*NEED).not_in(bindparam("met")))
"""Of a job, where the parameter `met` is what `met_by` gives."""


def met_by(offers: Iterable[Offer]) -> list[Need]:
    return [Need(it.kind, it.name, version) for it in offers for version in [it.version] + [""] * it.current]


def add_needs(connection: Connection, job_id: str, plan: Plan, pinned: Mapping[str, str] = {}) -> None:
    needs = [Need("plugin", name, "") for name in plan.plugin_types]
    needs += [Need("layer", name, pinned.get(name, "")) for name in plan.layer_names()]
    if needs:
        connection.execute(insert(job_needs), [{"job_id": job_id, **need._asdict()} for need in needs])


def pin_layers(connection: Connection, job_id: str, offers: Iterable[Offer]) -> dict[str, str]:
    """The version of each layer of a locked job. One that has none yet gets this worker's current one."""
    layers = {"job_id": job_id, "kind": "layer"}
    versions = dict(connection.execute(select(NEED.name, NEED.version).filter_by(**layers)).all())
    for offer in offers:
        if offer.kind == "layer" and offer.current and versions.get(offer.name) == "":
            versions[offer.name] = offer.version
            pin = update(job_needs).filter_by(**layers, name=offer.name).values(version=offer.version)
            connection.execute(pin)
    return versions
