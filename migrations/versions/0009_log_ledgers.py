"""Logged predictions get ledgers for their outcomes. The service fills them in for what is stored already."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "log_ledgers",
        sa.Column("part_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("outcomes", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("tallies", sa.LargeBinary(), nullable=False),
        sa.Column("sample", sa.LargeBinary(), nullable=False),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("part_id", name="pk_log_ledgers"),
        sa.ForeignKeyConstraint(["part_id"], ["log_parts.id"], name="fk_log_ledgers_part_id", ondelete="CASCADE"),
    )
    for name in ("checked_part", "merged_until"):
        op.add_column("logs", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("log_spools", sa.Column("waiting_since", sa.BigInteger(), nullable=True))
    op.execute("UPDATE logs SET changes = changes + 1")  # which has that work start before anyone asks
