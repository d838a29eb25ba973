"""Jobs that release 0.1.0 ran on datasets get a note on their intervals, and their datasets' digests."""

from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_NOTE = (
    "These intervals come from release 0.1.0, which treated trials on one graph as independent, so they may "
    "be far too narrow. Run the job again to get intervals that allow for the choice of test nodes."
)

_jobs = sa.table("jobs", sa.column("id"), sa.column("provenance", sa.JSON))
_used = sa.table("job_datasets", sa.column("job_id"), sa.column("name"), sa.column("digest"))
_rows = sa.table("result_rows", *map(sa.column, ("job_id", "point", "position")), sa.column("body", sa.JSON))


def upgrade() -> None:
    connection = op.get_bind()
    digests: dict[str, dict[str, str]] = defaultdict(dict)
    for job_id, name, digest in connection.execute(sa.select(_used)):
        digests[job_id][name] = digest
    for job_id, datasets in digests.items():
        provenance = connection.execute(sa.select(_jobs.c.provenance).filter_by(id=job_id)).scalar_one()
        connection.execute(
            sa.update(_jobs).filter_by(id=job_id).values(provenance={**provenance, "datasets": datasets})
        )
        for _, point, position, body in connection.execute(sa.select(_rows).filter_by(job_id=job_id)).all():
            row = sa.update(_rows).filter_by(job_id=job_id, point=point, position=position)
            connection.execute(row.values(body={**body, "notes": [*body["notes"], _NOTE]}))
