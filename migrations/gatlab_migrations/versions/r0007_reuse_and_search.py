"""Finding and counting stored runs, the spec as it was submitted, text to search in, and drawn figures."""

import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_jobs = sa.table(
    "jobs",
    *map(sa.column, ("id", "done", "retry_of", "candidates", "reused", "reused_runs", "search_text")),
    sa.column("spec", sa.JSON),
)


def _required(name: str, kind: sa.types.TypeEngine[Any], default: str = "0") -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("submitted_spec", sa.JSON()))
    op.add_column("jobs", _required("search_text", sa.Text(), ""))
    op.add_column("jobs", _required("reused", sa.BigInteger()))
    op.add_column("jobs", _required("reused_runs", sa.BigInteger()))
    op.add_column("shards", sa.Column("stored", sa.Integer()))
    op.add_column("shards", _required("trial_seconds", sa.Double()))
    op.add_column("trial_batches", _required("trial_stop", sa.Integer()))
    op.add_column("trial_batches", _required("keep", sa.Text(), ""))
    op.add_column("trial_batches", _required("reused", sa.Integer()))
    op.drop_index("trial_batches_key_idx", "trial_batches")
    op.create_index("trial_batches_key_trial_stop_idx", "trial_batches", ["key", "trial_stop"])
    op.add_column("kept_chunks", sa.Column("key", sa.Text()))
    op.add_column("workers", sa.Column("environment", sa.JSON()))
    op.create_table(
        "figures",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "key", name="figures_pkey"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="figures_job_id_fkey", ondelete="CASCADE"),
    )

    connection, retried = op.get_bind(), _jobs.alias()
    inherited = sa.select(retried.c.done).where(retried.c.id == _jobs.c.retry_of).scalar_subquery()
    rows = []
    for job in connection.execute(
        sa.select(*_jobs.c["id", "spec", "candidates"], sa.func.coalesce(inherited, 0).label("reused"))
    ):
        spec, reused = job.spec, job.reused
        text = unicodedata.normalize("NFKC", " ".join([spec["name"] or "", *spec["tags"]])).casefold()
        # Release 0.1.0 tuned nothing, and its jobs counted all their models as one candidate.
        runs = max(job.candidates, len(spec.get("models", ())))
        counts = {"candidates": runs, "reused": reused, "reused_runs": reused * runs}
        rows.append({"job": job.id, "search_text": text, **counts})
    if rows:
        connection.execute(sa.update(_jobs).where(_jobs.c.id == sa.bindparam("job")), rows)
