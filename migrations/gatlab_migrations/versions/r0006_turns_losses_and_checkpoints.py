"""Time used, lost workers, checkpoints, measured speeds, the final rows of stopped jobs, and a full disk."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table in ("owners", "jobs"):
        for name in ("turn_began", "turn_ended"):
            op.add_column(table, sa.Column(name, sa.Double(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("summarising", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("jobs_summarising_idx", "jobs", ["summarising"])
    op.add_column("jobs", sa.Column("own_metrics", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("shards", sa.Column("losses", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("workers", sa.Column("speeds", sa.JSON(), nullable=False, server_default="{}"))
    op.create_table(
        "checkpoints",
        sa.Column("shard_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("shard_id", "position", name="checkpoints_pkey"),
        sa.ForeignKeyConstraint(
            ["shard_id"], ["shards.id"], name="checkpoints_shard_id_fkey", ondelete="CASCADE"
        ),
    )
    disk = op.create_table("disk", sa.Column("is_full", sa.Boolean(), nullable=False))
    op.bulk_insert(disk, [{"is_full": False}])
