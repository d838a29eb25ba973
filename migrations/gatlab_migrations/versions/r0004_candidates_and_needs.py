"""Trials are stored by candidate, and a job says which layers and plug-ins its workers must have."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_BUILT_IN_FIXED_MODELS = {
    *("linear", "gcn", "gat", "mlp_gat", "tuned_mlp_gat", "gatv2", "oracle"),
    *("bayes_edge", "cat", "sign", "local_bayes", "genie", "custom"),
}
_jobs = sa.table("jobs", *map(sa.column, ("id", "kind", "finished_at")), sa.column("spec", sa.JSON))


def _count(name: str, kind: type[sa.Integer], default: int) -> sa.Column[int]:
    return sa.Column(name, kind(), nullable=False, server_default=str(default))


def upgrade() -> None:
    op.add_column("jobs", _count("candidates", sa.Integer, 1))
    op.add_column("jobs", _count("partial", sa.BigInteger, 0))
    op.add_column("jobs", _count("kept_bytes", sa.BigInteger, 0))
    op.add_column("shards", sa.Column("candidate_start", sa.Integer()))
    op.add_column("shards", sa.Column("candidate_stop", sa.Integer()))
    op.add_column("workers", sa.Column("offers", sa.JSON(), nullable=False, server_default="[]"))
    with op.batch_alter_table("trial_batches") as table:
        table.add_column(_count("candidate", sa.Integer, 0))
        table.add_column(sa.Column("key", sa.Text()))
        table.drop_constraint("trial_batches_pkey", type_="primary")
        table.create_primary_key("trial_batches_pkey", ["job_id", "point", "first_trial", "candidate"])
    op.create_index("trial_batches_key_idx", "trial_batches", ["key"])
    with op.batch_alter_table("kept_chunks") as table:
        table.add_column(_count("trial", sa.Integer, 0))
        table.add_column(_count("candidate", sa.Integer, -1))
        table.drop_constraint("kept_chunks_pkey", type_="primary")
        key = ["job_id", "kind", "point", "model", "trial", "candidate", "position"]
        table.create_primary_key("kept_chunks_pkey", key)
    needs = op.create_table(
        "job_needs",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "kind", "name", name="job_needs_pkey"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="job_needs_job_id_fkey", ondelete="CASCADE"),
    )
    # Release 0.1.0 had no plug-ins in `train`.
    waiting = sa.select(_jobs.c.id, _jobs.c.spec).where(
        _jobs.c.finished_at.is_(None), _jobs.c.kind != "train"
    )
    rows = [
        {"job_id": job_id, "kind": "plugin", "name": name, "version": ""}
        for job_id, spec in op.get_bind().execute(waiting)
        for name in {model["type"] for model in spec["models"]} - _BUILT_IN_FIXED_MODELS
    ]
    op.bulk_insert(needs, rows)
