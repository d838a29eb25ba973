"""Which workers are alive."""

from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, delete, func, select

from gatcore.cost import Speeds
from gatcore.experiments.keys import Environment
from gatlab_store.clock import now
from gatlab_store.database import Database, upsert
from gatlab_store.queue.needs import Offer
from gatlab_store.tables import workers

IS_LIVE = workers.c.expires_at >= now()
_LIVE_SPEEDS = select(*workers.c["device_class", "speeds", "slots"]).where(IS_LIVE)
_LIVE_SLOTS = (
    select(workers.c.device_class, func.sum(workers.c.slots)).where(IS_LIVE).group_by(workers.c.device_class)
)


@dataclass(frozen=True)
class WorkerInfo:
    id: str
    host: str
    device: str
    slots: int
    threads: int
    device_name: str | None = None
    warnings: tuple[str, ...] = ()
    offers: tuple[Offer, ...] = ()
    speeds: dict[str, float] = field(default_factory=dict)
    environment: Environment | None = None

    @property
    def device_class(self) -> str:
        return self.device.partition(":")[0]


def announce(database: Database, worker: WorkerInfo) -> None:
    """Marks the worker as alive for one more lease."""
    fresh = {
        "device_name": worker.device_name,
        "warnings": worker.warnings,
        "speeds": worker.speeds,
        "environment": worker.environment,
        "offers": [asdict(offer) for offer in worker.offers],
        "expires_at": now(database.settings.lease_seconds),
    }
    with database.write() as connection:
        row = upsert(connection, workers).values(
            asdict(worker) | fresh | {"device_class": worker.device_class}
        )
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=fresh))


def withdraw(database: Database, worker_id: str) -> None:
    with database.write() as connection:
        connection.execute(delete(workers).where(workers.c.id == worker_id))


def forget_expired(database: Database) -> None:
    with database.write() as connection:
        connection.execute(delete(workers).where(workers.c.expires_at < now()))


def forget_all(database: Database) -> None:
    with database.write() as connection:
        connection.execute(delete(workers))


def live_speeds(database: Database) -> Speeds:
    found: dict[tuple[str, str], list[float]] = {}
    with database.read() as connection:
        for device_class, speeds, slots in connection.execute(_LIVE_SPEEDS):
            for work, speed in speeds.items():
                found.setdefault((device_class, work), []).extend([speed] * slots)
    return Speeds(found)


def live_slots(connection: Connection) -> dict[str, int]:
    """How many slots each device class has. A class without a live worker is absent."""
    return dict(connection.execute(_LIVE_SLOTS).all())
