"""A review remembers what becomes of the flagged rows that nobody rules on."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("undecided", sa.Text(), nullable=True))
