"""Jobs as users see them. `claims` decides where and when one runs."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from lunecut.core.records import Record
from lunecut.errors import Busy, Conflict, NotFound
from lunecut.store.database import upsert
from lunecut.store.paging import page_of
from lunecut.store.schema import JobInputRow, JobRow, JobTotalRow, now
from lunecut.store.scope import unlimited
from lunecut.wire.jobs import ACTIVE, Job, JobKind, Status
from lunecut.wire.paging import Page

DURATION_BUCKETS = (0.25, 1.0, 4.0, 15.0, 60.0, 240.0, 900.0, 3600.0)


class JobTotal(NamedTuple):
    kind: str
    status: str
    bucket: int
    jobs: int
    seconds: float


def add_job(
    session: Session,
    kind: JobKind,
    inputs: Sequence[str],
    model: str | None,
    options: dict[str, Any],
    is_small: bool,
    max_queued: int,
) -> str:
    """`inputs` are the datasets that the job reads, its subject first."""
    with unlimited(session):
        if session.scalar(select(JobRow.id).where(JobRow.status == "queued").offset(max_queued - 1).limit(1)):
            raise Busy(f"The queue is full with {max_queued} jobs. Try again later, or add a worker.")
    brief = {name: len(value) if isinstance(value, list) else value for name, value in options.items()}
    row = JobRow(kind=kind, dataset_id=inputs[0], model=model, options=options, brief=brief, is_small=is_small)
    session.add(row)
    session.flush()
    session.add_all(JobInputRow(job_id=row.id, dataset_id=dataset_id) for dataset_id in set(inputs))
    try:
        session.flush()
    except IntegrityError:
        raise NotFound("The dataset has just been deleted.") from None
    return row.id


def get_job(session: Session, job_id: str) -> Job:
    return Job.model_validate(_row(session, job_id))


def job_options(session: Session, job_id: str) -> dict[str, Any]:
    return _row(session, job_id).options


def held_datasets(session: Session, job_id: str) -> list[str]:
    return sorted(session.scalars(select(JobInputRow.dataset_id).where(JobInputRow.job_id == job_id)))


def list_jobs(
    session: Session, status: Status | None, dataset_id: str | None, cursor: str | None, limit: int
) -> Page[Job]:
    query = select(JobRow).where(JobRow.status == status) if status else select(JobRow)
    query = query.where(JobRow.dataset_id == dataset_id) if dataset_id else query
    return page_of(session, query, JobRow.id, cursor, limit, Job.model_validate)


def active_jobs_on(session: Session, dataset_id: str) -> list[Job]:
    query = select(JobRow).where(JobRow.status.in_(ACTIVE), JobRow.dataset_id == dataset_id)
    return [Job.model_validate(row) for row in session.scalars(query)]


def set_progress(session: Session, job_id: str, progress: float) -> None:
    if not _update_active(session, job_id, progress=progress):
        raise Conflict(f"Job {job_id} has ended.")


def end_job(
    session: Session, job_id: str, status: Status, result: Record | None = None, error: str | None = None
) -> None:
    """A job ends once. A second ending raises, which rolls back whatever that transaction stored."""
    done = {"progress": 1, "result": result.model_dump()} if result else {}
    if not _update_active(session, job_id, status=status, error=error, ended_at=now(), options={}, **done):
        raise Conflict(f"Job {job_id} has already ended as {_row(session, job_id).status}.")
    session.execute(delete(JobInputRow).where(JobInputRow.job_id == job_id))
    row = _row(session, job_id)
    seconds = max(0.0, (now() - row.started_at).total_seconds()) if row.started_at else 0.0
    total = JobTotal(row.kind, status, bisect_left(DURATION_BUCKETS, seconds), 1, seconds)
    sums = {"jobs": JobTotalRow.jobs + 1, "seconds": JobTotalRow.seconds + seconds}
    statement = upsert(session, JobTotalRow).values(total._asdict())
    session.execute(statement.on_conflict_do_update(index_elements=["kind", "status", "bucket"], set_=sums))


def cancel_job(session: Session, job_id: str) -> None:
    if session.scalar(select(JobRow.status).where(JobRow.id == job_id).with_for_update()) != "cancelled":
        end_job(session, job_id, "cancelled")


def cancel_trainings(session: Session, model: str) -> bool:
    """Whether the model had any that had not ended."""
    pending = select(JobRow.id).where(JobRow.model == model, JobRow.status.in_(ACTIVE)).with_for_update()
    job_ids = session.scalars(pending).all()
    for job_id in job_ids:
        end_job(session, job_id, "cancelled", error="The model was deleted.")
    return bool(job_ids)


def delete_job(session: Session, job_id: str) -> None:
    row = _row(session, job_id)
    if row.status in ACTIVE:
        raise Conflict(f"Job {job_id} is {row.status}. Cancel it first.")
    session.execute(delete(JobRow).where(JobRow.id == job_id))


def active_counts(session: Session) -> dict[tuple[str, str], int]:
    query = select(JobRow.kind, JobRow.status, func.count()).where(JobRow.status.in_(ACTIVE))
    return {
        (kind, status): count for kind, status, count in session.execute(query.group_by(JobRow.kind, JobRow.status))
    }


def ended_totals(session: Session) -> list[JobTotal]:
    return [
        JobTotal(*row) for row in session.execute(select(*(getattr(JobTotalRow, name) for name in JobTotal._fields)))
    ]


def _update_active(session: Session, job_id: str, **values: Any) -> bool:
    statement = update(JobRow).where(JobRow.id == job_id, JobRow.status.in_(ACTIVE)).values(values)
    return session.scalar(statement.returning(JobRow.id)) is not None


def _row(session: Session, job_id: str) -> JobRow:
    if (row := session.get(JobRow, job_id)) is None:
        raise NotFound(f"There is no job {job_id}.")
    return row
