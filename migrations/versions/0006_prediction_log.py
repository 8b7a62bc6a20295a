"""Predictions and outcomes are logged, and an alias may have a shadow."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    with op.batch_alter_table("aliases") as aliases:
        aliases.add_column(sa.Column("shadow_version", sa.Integer(), nullable=True))
        aliases.create_foreign_key(
            "fk_aliases_model_shadow_version", "versions", ["model", "shadow_version"], ["model", "version"]
        )
    op.add_column("alias_events", sa.Column("shadow_version", sa.Integer(), nullable=True))
    op.create_table(
        "logs",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("keep_days", sa.Double(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("changes", sa.BigInteger(), nullable=False),
        sa.Column("figures", sa.JSON(), nullable=False),
        sa.Column("measured_changes", sa.BigInteger(), nullable=False),
        sa.Column("measure_after", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("model", name="pk_logs"),
        sa.ForeignKeyConstraint(["model"], ["models.name"], name="fk_logs_model"),
    )
    op.create_table(
        "log_parts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("shadow", sa.Integer(), nullable=True),
        sa.Column("first_at", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("request_keys", sa.LargeBinary(), nullable=False),
        sa.Column("id_keys", sa.LargeBinary(), nullable=False),
        sa.Column("answers", sa.LargeBinary(), nullable=False),
        sa.Column("inputs", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_log_parts"),
        sa.ForeignKeyConstraint(["model"], ["logs.model"], name="fk_log_parts_model", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_log_parts_model_kind_last_at", "log_parts", ["model", "kind", "last_at"])
    if op.get_bind().dialect.name == "postgresql":  # these are compressed already
        for column in ("id_keys", "answers", "inputs"):
            op.execute(f"ALTER TABLE log_parts ALTER COLUMN {column} SET STORAGE EXTERNAL")
    op.create_table(
        "log_erasures",
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("erased_at", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model", "erased_at", "digest", name="pk_log_erasures"),
        sa.ForeignKeyConstraint(["model"], ["logs.model"], name="fk_log_erasures_model", ondelete="CASCADE"),
    )
    op.create_table(
        "log_spools",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("written_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_log_spools"),
    )
    op.create_index("ix_log_spools_written_at", "log_spools", ["written_at"])
