"""Reports rank every row, reviewers' decisions are stored, and an ended job remembers what it was asked."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("edits", sa.Column("review", sa.JSON(), nullable=True))
    op.add_column("jobs", sa.Column("brief", sa.JSON(), nullable=True))
    op.create_table(
        "edit_rankings",
        sa.Column("edit_id", sa.Text(), nullable=False),
        sa.Column("source_id", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("edit_id", name="pk_edit_rankings"),
        sa.ForeignKeyConstraint(["edit_id"], ["edits.id"], name="fk_edit_rankings_edit_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["source_id"], ["datasets.id"], name="fk_edit_rankings_source_id", ondelete="CASCADE"),
    )
    op.create_index("ix_edit_rankings_source_id", "edit_rankings", ["source_id"])
    op.create_table(
        "decisions",
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("replaced_by", sa.Integer(), nullable=True),
        sa.Column("edit_id", sa.Text(), nullable=False),
        sa.Column("id", sa.JSON(), nullable=True),
        sa.Column("label", sa.JSON(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "revision", name="pk_decisions"),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="fk_decisions_dataset_id", ondelete="CASCADE"),
        sa.CheckConstraint(
            "action IN ('keep', 'remove', 'relabel', 'undecided')", name=op.f("ck_decisions_known_action")
        ),
    )
    op.create_index("ix_decisions_dataset_id_row", "decisions", ["dataset_id", "row"])
