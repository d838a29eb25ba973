"""Every table. A change here needs a migration; a test compares the two.

JSON columns are `json`, never `jsonb`, which would reorder the axes of a sweep.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from gatlab_store.clock import UtcTime, now

UNFINISHED = ("queued", "running")
FINAL = ("succeeded", "failed", "cancelled")

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        "ck": "%(table_name)s_%(constraint_name)s_check",
    }
)

# SQLite only counts up a key whose type is exactly INTEGER.
_Serial = BigInteger().with_variant(Integer, "sqlite")


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _job_id(primary_key: bool = True) -> Column[str]:
    reference = ForeignKey("jobs.id", ondelete="CASCADE")
    return Column("job_id", Text, reference, nullable=False, primary_key=primary_key)


def _turn() -> list[Column[float]]:
    """The start and end of its last turn, in the seconds that `queue/fair_share.py` counts."""
    return [_required(name, Double, server_default="0") for name in ("turn_began", "turn_ended")]


owners = Table(
    "owners",
    metadata,
    Column("name", Text, primary_key=True),
    Column("claimed_at", UtcTime),
    *_turn(),
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", _Serial, primary_key=True),  # Rises with each submission: the order of listings.
    _required("id", Text, unique=True),
    _required("owner", Text),
    Column("name", Text),
    _required("kind", Text),
    _required("spec", JSON),
    Column("submitted_spec", JSON(none_as_null=True)),  # As it was sent. Null from release 0.1.0.
    _required("search_text", Text, server_default=""),  # Its name and tags, as `search.py` folds them.
    _required("status", Text, default="queued"),
    Column("device_class", Text),  # cpu or cuda. Null until the first claim, if the spec says auto.
    _required("points", Integer),
    _required("done", BigInteger, default=0),  # Trials, over all points.
    _required("total", BigInteger),
    _required("candidates", Integer, server_default="1"),  # In each trial.
    _required("partial", BigInteger, server_default="0"),  # Finished candidates of unfinished trials.
    _required("reused", BigInteger, server_default="0"),  # Trials for which nothing was computed.
    _required("reused_runs", BigInteger, server_default="0"),  # Each is one candidate in one trial.
    _required("kept_bytes", BigInteger, server_default="0"),
    _required("estimated_seconds", Double),  # All trials, on one slot.
    # Whether it was cancelled or has failed, and its summary shards are still to make the final rows.
    _required("summarising", Boolean, server_default=false(), index=True),
    _required("own_metrics", JSON, server_default="[]"),  # As its plug-ins declared them.
    *_turn(),
    Column("error", Text),
    # The fields of the API's `provenance`. Jobs from release 0.1.0 lack some of them.
    _required("provenance", JSON),
    Column("retry_of", Text),
    Column("idempotency_key", Text),
    Column("body_hash", Text),
    _required("created_at", UtcTime, default=now()),
    Column("started_at", UtcTime),
    Column("claimed_at", UtcTime),
    Column("finished_at", UtcTime),
    CheckConstraint("status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="status"),
    CheckConstraint("(status IN ('queued', 'running')) = (finished_at IS NULL)", name="finished"),
    CheckConstraint("done <= total AND (status <> 'succeeded' OR done = total)", name="done"),
    UniqueConstraint("owner", "idempotency_key"),
    Index(None, "status", "number"),
    Index(None, "owner", "number"),
    Index(None, "owner", "status", "number"),
    sqlite_autoincrement=True,
)

job_tags = Table(
    "job_tags",
    metadata,
    Column("tag", Text, primary_key=True),
    Column("job_number", BigInteger, ForeignKey("jobs.number", ondelete="CASCADE"), primary_key=True),
    Index(None, "job_number"),
)

# A job reads the contents that a name had at submission.
job_datasets = Table(
    "job_datasets",
    metadata,
    _job_id(),
    Column("name", Text, primary_key=True),
    _required("digest", Text, index=True),
)

# What a worker must offer before it may claim any shard of the job.
job_needs = Table(
    "job_needs",
    metadata,
    _job_id(),
    Column("kind", Text, primary_key=True),  # layer or plugin
    Column("name", Text, primary_key=True),
    _required("version", Text),  # Empty while any will do. The first claim pins a layer's.
)

shards = Table(
    "shards",
    metadata,
    Column("id", _Serial, primary_key=True),
    _job_id(primary_key=False),
    _required("stage", Text, default="trials"),  # A summary reduces the trials of its points, in order.
    _required("point_start", Integer),
    _required("point_stop", Integer),
    _required("trial_start", Integer),
    _required("trial_stop", Integer),
    _required("trials_per_claim", Integer),  # A claim takes this many, and queues the rest as a new row.
    # Null if a claim takes all the candidates. Otherwise it takes the first of these, or all if `stored`.
    Column("candidate_start", Integer),
    Column("candidate_stop", Integer),
    # How many of its candidates the cut counts on finding stored. Null if none may be reused.
    Column("stored", Integer),
    _required("trial_seconds", Double, server_default="0"),  # With nothing stored. It serves a new cut.
    _required("status", Text, default="queued"),
    _required("attempt", Integer, default=0),
    _required("crashes", Integer, default=0),
    _required("losses", Integer, server_default="0"),  # How often its whole worker died or fell silent.
    Column("worker_id", Text),
    Column("lease_expires_at", UtcTime),
    _required("progress", Double, default=0),  # From 0 to 1, while it runs.
    CheckConstraint("stage IN ('trials', 'summary')", name="stage"),
    CheckConstraint("status IN ('queued', 'running', 'done', 'dropped')", name="status"),
    CheckConstraint("(status = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
    Index(None, "job_id", "status", "trial_start", "point_start"),
    Index(None, "status", "worker_id"),
    sqlite_autoincrement=True,
)

# The latest state of the training run in a shard.
checkpoints = Table(
    "checkpoints",
    metadata,
    Column("shard_id", BigInteger, ForeignKey("shards.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("key", Text),  # Which run it is, and on what software and device.
    _required("data", LargeBinary),
)

# One candidate's records in consecutive trials at one point. `data/batches.py` has the format.
trial_batches = Table(
    "trial_batches",
    metadata,
    _job_id(),
    Column("point", Integer, primary_key=True),
    Column("first_trial", Integer, primary_key=True),
    Column("candidate", Integer, primary_key=True, server_default="0"),
    Column("key", Text),  # With a trial's number, it determines the record. Null if it cannot be reused.
    _required("trial_stop", Integer, server_default="0"),
    _required("keep", Text, server_default=""),  # The outputs that its job asked for, with commas between.
    _required("reused", Integer, server_default="0"),  # How many of its runs were not computed.
    _required("data", LargeBinary),
    Index(None, "key", "trial_stop"),
)

tallies = Table(
    "tallies",
    metadata,
    _job_id(),
    Column("point", Integer, primary_key=True),
    _required("state", JSON),
)


def _rows_table(name: str) -> Table:
    """Rows as the API shows them. (point, position) is the sweep's order."""
    return Table(
        name,
        metadata,
        _job_id(),
        Column("point", Integer, primary_key=True),
        Column("position", Integer, primary_key=True),
        _required("body", JSON),
    )


result_rows = _rows_table("result_rows")
attention_rows = _rows_table("attention_rows")

kept_chunks = Table(
    "kept_chunks",
    metadata,
    _job_id(),
    Column("kind", Text, primary_key=True),
    Column("point", Integer, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("trial", Integer, primary_key=True, server_default="0"),
    Column("candidate", Integer, primary_key=True, server_default="-1"),  # Until it has won; then -1.
    Column("position", Integer, primary_key=True),
    Column("key", Text),  # That of the run which made it.
    _required("data", LargeBinary),
)

figures = Table(
    "figures",
    metadata,
    _job_id(),
    Column("key", Text, primary_key=True),  # Which figure it is, in what form, and the software that drew it.
    _required("data", LargeBinary),
)

datasets = Table(
    "datasets",
    metadata,
    Column("name", Text, primary_key=True),
    _required("digest", Text, index=True),
    Column("owner", Text),
    _required("facts", JSON),
    _required("report", JSON),
    _required("created_at", UtcTime, default=now()),
)

dataset_chunks = Table(
    "dataset_chunks",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("data", LargeBinary),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", _Serial, primary_key=True),
    _required("name", Text),
    _required("digest", Text, unique=True),
    _required("admin", Boolean, default=False),
    _required("created_at", UtcTime, default=now()),
    Column("revoked_at", UtcTime),
    sqlite_autoincrement=True,
)

# A worker is live while `expires_at` lies ahead.
workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("host", Text),
    _required("device", Text),  # cpu or cuda:N
    _required("device_class", Text),
    Column("device_name", Text),  # The processor or card, once the compute process has said.
    _required("slots", Integer),
    _required("threads", Integer),
    _required("started_at", UtcTime, default=now()),
    _required("expires_at", UtcTime),
    _required("warnings", JSON, server_default="[]"),  # One for each kernel that failed its self-check.
    _required("offers", JSON, server_default="[]"),  # Its layers and plug-ins.
    _required("speeds", JSON, server_default="{}"),  # As `gatcore.experiments.speed` measures them.
    Column("environment", JSON(none_as_null=True)),  # Its part of every content key.
)

# It has one row.
disk = Table("disk", metadata, _required("is_full", Boolean))
