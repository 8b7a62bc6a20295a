"""Workers claim jobs in the jobs table itself, and small jobs may pass large ones."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("worker_id", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("is_small", sa.Boolean(), nullable=False, server_default=sa.false()))
    # The upgrade is no fault of a running job's, so its try is not counted.
    op.execute(
        "UPDATE jobs SET status = 'queued', progress = 0, attempts = attempts - 1, started_at = NULL"
        " WHERE status = 'running'"
    )
