"""A version keeps its held-out scores, for choosing another decision."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("versions", sa.Column("held_out", sa.LargeBinary(), nullable=True))
