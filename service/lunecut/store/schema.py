"""The tables. What must always hold is a constraint here, not only a check in Python."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    CheckConstraint,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    false,
    select,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column

from lunecut.store.actor import current_author


def new_id() -> str:
    """Ids sort by age, so that an id is also a cursor."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    """SQLite forgets the zone, and Postgres answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar = {str: Text, float: Double, datetime: UtcTime, dict[str, Any]: JSON, list[Any]: JSON}


class Authored:
    """Remembers when it was written, and by which key. A job writes in the name of the key that started it."""

    author: Mapped[str | None] = mapped_column(default=current_author)
    created_at: Mapped[datetime] = mapped_column(default=now)


class DatasetRow(Authored, Base):
    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    digest: Mapped[str]
    description: Mapped[dict[str, Any]]
    # An edited dataset remembers the upload that it comes from, the edits since, and which rows of it are left.
    origin_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    edits: Mapped[list[Any]] = mapped_column(default=list)
    replay: Mapped[list[Any]] = mapped_column(default=list, deferred=True)
    origin_rows: Mapped[bytes | None] = mapped_column(deferred=True)
    undecided: Mapped[str | None]  # what its review does with flagged rows that nobody rules on


class DatasetPartRow(Base):
    __tablename__ = "dataset_parts"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    first_row: Mapped[int] = mapped_column(primary_key=True)
    rows: Mapped[int]
    data: Mapped[bytes]


class EditRow(Authored, Base):
    __tablename__ = "edits"

    id: Mapped[str] = mapped_column(primary_key=True)
    source_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id", ondelete="SET NULL"), index=True)
    options: Mapped[dict[str, Any]]
    summary: Mapped[dict[str, Any]]
    review: Mapped[dict[str, Any] | None]


class EditPartRow(Base):
    """A run of a report's rows, most suspect first. They go when the report or their dataset does."""

    __tablename__ = "edit_parts"

    edit_id: Mapped[str] = mapped_column(ForeignKey("edits.id", ondelete="CASCADE"), primary_key=True)
    first_row: Mapped[int] = mapped_column(primary_key=True)
    source_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    rows: Mapped[int]
    data: Mapped[bytes]
    findings: Mapped[list[Any]]


class EditRankingRow(Base):
    """The index of a report's rows. It holds their ids, so it goes when the parts do."""

    __tablename__ = "edit_rankings"

    edit_id: Mapped[str] = mapped_column(ForeignKey("edits.id", ondelete="CASCADE"), primary_key=True)
    source_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    data: Mapped[bytes]


class RulingRow(Authored, Base):
    """Belongs to the dataset, and so outlives the report that it was made on."""

    __tablename__ = "decisions"
    __table_args__ = (
        CheckConstraint("action IN ('keep', 'remove', 'relabel', 'undecided')", name="known_action"),
        Index(None, "dataset_id", "row"),
    )

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    revision: Mapped[int] = mapped_column(primary_key=True)
    row: Mapped[int]
    action: Mapped[str]
    replaced_by: Mapped[int | None]  # the revision of the row's next decision
    edit_id: Mapped[str]
    # Cells are JSON, because Postgres's text cannot hold a NUL.
    id: Mapped[str | None] = mapped_column(JSON)
    label: Mapped[str | None] = mapped_column(JSON)
    note: Mapped[str]


class ModelRow(Base):
    """Outlives the model's versions, so that a number is never used twice."""

    __tablename__ = "models"

    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]


class VersionRow(Authored, Base):
    __tablename__ = "versions"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    hyperplanes: Mapped[int]
    accuracy: Mapped[float | None]
    definition: Mapped[str] = mapped_column(deferred=True)
    about: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    held_out: Mapped[bytes | None] = mapped_column(deferred=True)


class OmissionRow(Base):
    """A feature that some caller of a version left out."""

    __tablename__ = "omissions"
    __table_args__ = (
        ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.version"], ondelete="CASCADE"),
    )

    model: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    feature: Mapped[int] = mapped_column(primary_key=True)  # its place, since a name may be too long for a key


class AliasRow(Base):
    __tablename__ = "aliases"
    __table_args__ = (
        ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.version"]),
        ForeignKeyConstraint(["model", "canary_version"], ["versions.model", "versions.version"]),
        ForeignKeyConstraint(["model", "shadow_version"], ["versions.model", "versions.version"]),
        CheckConstraint("(canary_version IS NULL) = (canary_share IS NULL)", name="whole_canary"),
    )

    model: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
    canary_version: Mapped[int | None]
    canary_share: Mapped[float | None]
    shadow_version: Mapped[int | None]
    earlier_versions: Mapped[list[Any]]  # where each further rollback leads, nearest last


class AliasEventRow(Authored, Base):
    __tablename__ = "alias_events"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    action: Mapped[str]
    version: Mapped[int | None]
    canary_version: Mapped[int | None]
    canary_share: Mapped[float | None]
    shadow_version: Mapped[int | None]


class RefusalRow(Base):
    __tablename__ = "refusals"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    minute: Mapped[datetime] = mapped_column(primary_key=True)
    requests: Mapped[int] = mapped_column(BigInteger)


class LogRow(Base):
    """A model's prediction log is on while it has this row, which those who change its parts lock."""

    __tablename__ = "logs"

    model: Mapped[str] = mapped_column(ForeignKey("models.name"), primary_key=True)
    keep_days: Mapped[float]
    paused: Mapped[bool]
    started_at: Mapped[datetime] = mapped_column(default=now)
    changes: Mapped[int] = mapped_column(BigInteger, default=0)
    # What Prometheus is shown, how many changes that covers, and when it may next be worked out.
    figures: Mapped[list[Any]] = mapped_column(default=list, deferred=True)
    measured_changes: Mapped[int] = mapped_column(BigInteger, default=0)
    measure_after: Mapped[datetime] = mapped_column(default=now)
    # The outcomes that wait for their predictions have been matched with the parts up to this one.
    checked_part: Mapped[int] = mapped_column(BigInteger, server_default="0")
    # The parts of the hours before then have been merged.
    merged_until: Mapped[int] = mapped_column(BigInteger, server_default="0")


class LogPartRow(Base):
    """See `store.log.LogPart`. SQLite reads a row from its start, so the small columns come first."""

    __tablename__ = "log_parts"
    __table_args__ = (Index(None, "model", "kind", "last_at"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    model: Mapped[str] = mapped_column(ForeignKey("logs.model", ondelete="CASCADE"))
    kind: Mapped[str]
    version: Mapped[int]
    shadow: Mapped[int | None]
    first_at: Mapped[int] = mapped_column(BigInteger)
    last_at: Mapped[int] = mapped_column(BigInteger)
    rows: Mapped[int]
    size: Mapped[int]
    request_keys: Mapped[bytes]
    id_keys: Mapped[bytes]
    answers: Mapped[bytes]
    inputs: Mapped[bytes]


class LogLedgerRow(Base):
    """See `store.log.Ledger`. It is apart from its part, which would otherwise be written anew with each outcome."""

    __tablename__ = "log_ledgers"

    part_id: Mapped[int] = mapped_column(ForeignKey("log_parts.id", ondelete="CASCADE"), primary_key=True)
    revision: Mapped[int]
    outcomes: Mapped[int]
    size: Mapped[int]
    tallies: Mapped[bytes]
    sample: Mapped[bytes]
    entries: Mapped[bytes]


class LogErasureRow(Base):
    __tablename__ = "log_erasures"

    model: Mapped[str] = mapped_column(ForeignKey("logs.model", ondelete="CASCADE"), primary_key=True)
    erased_at: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    digest: Mapped[bytes] = mapped_column(primary_key=True)


class LogSpoolRow(Base):
    __tablename__ = "log_spools"

    id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(BigInteger)
    written_at: Mapped[datetime] = mapped_column(index=True)
    waiting_since: Mapped[int | None] = mapped_column(BigInteger)


class RevisionRow(Base):
    """One row, which counts changes to versions, aliases and keys. Replicas poll it, and writers lock it."""

    __tablename__ = "registry"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    revision: Mapped[int] = mapped_column(BigInteger)


class JobRow(Authored, Base):
    __tablename__ = "jobs"
    __table_args__ = (
        CheckConstraint("status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="known_status"),
        Index(None, "status", "id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    kind: Mapped[str]
    dataset_id: Mapped[str] = mapped_column()
    model: Mapped[str | None]
    options: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    brief: Mapped[dict[str, Any] | None]  # the options without their lists, kept when the job ends
    status: Mapped[str] = mapped_column(default="queued")
    progress: Mapped[float] = mapped_column(default=0.0)
    attempts: Mapped[int] = mapped_column(default=0)
    result: Mapped[dict[str, Any] | None]
    error: Mapped[str | None]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    worker_id: Mapped[str | None]
    is_small: Mapped[bool] = mapped_column(server_default=false())  # it may run beside a large job
    dataset_name: Mapped[str | None] = column_property(
        select(DatasetRow.name).where(DatasetRow.id == dataset_id).scalar_subquery()
    )


class JobInputRow(Base):
    """Holds a dataset in place until its job ends."""

    __tablename__ = "job_inputs"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), primary_key=True)


class JobTotalRow(Base):
    """A histogram of ended jobs, which deleting a job does not turn back."""

    __tablename__ = "job_totals"

    kind: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(primary_key=True)
    bucket: Mapped[int] = mapped_column(primary_key=True)
    jobs: Mapped[int] = mapped_column(BigInteger)
    seconds: Mapped[float]


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    beat: Mapped[int] = mapped_column(BigInteger)


class KeyRow(Authored, Base):
    """Outlives its revocation, so that a name in a history means one key."""

    __tablename__ = "api_keys"

    name: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[bytes]
    role: Mapped[str]
    models: Mapped[list[Any] | None]
    datasets: Mapped[list[Any] | None]
    revoked_at: Mapped[datetime | None]


class AuditRow(Authored, Base):
    """The audit trail. A row commits together with what its request wrote."""

    __tablename__ = "changes"
    __table_args__ = (Index(None, "author", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    method: Mapped[str]
    path: Mapped[str]
    request_id: Mapped[str]


class IdempotencyRow(Base):
    __tablename__ = "idempotency_keys"

    key: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    outcome: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
