"""A worker says which of its kernels failed their self-check."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # With a default, workers of the earlier release can announce themselves until they are restarted.
    op.add_column("workers", sa.Column("warnings", sa.JSON(), nullable=False, server_default="[]"))
