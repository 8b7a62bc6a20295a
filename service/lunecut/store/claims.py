"""Which worker runs which job. A claim lasts as long as its worker's heartbeat.

A beat is a count, not a time, so that no two clocks need agree. Rows that are locked are passed over, since whoever
holds them may be frozen.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from lunecut.store.database import upsert
from lunecut.store.jobs import end_job
from lunecut.store.schema import JobRow, WorkerRow, now
from lunecut.wire.jobs import ACTIVE

BACK_IN_QUEUE = {"status": "queued", "worker_id": None, "progress": 0, "started_at": None}


class ActiveJob(NamedTuple):
    id: str
    status: str
    worker_id: str | None
    is_small: bool


def active_jobs(session: Session) -> list[ActiveJob]:
    """Oldest first."""
    query = select(JobRow.id, JobRow.status, JobRow.worker_id, JobRow.is_small).where(JobRow.status.in_(ACTIVE))
    return [ActiveJob(*row) for row in session.execute(query.order_by(JobRow.id))]


def claim(session: Session, worker_id: str, job_id: str) -> int | None:
    """Which attempt this is, or None if another worker was quicker."""
    beat(session, worker_id)  # or a worker that was taken for dead would lose the job at once
    statement = update(JobRow).where(_unlocked(JobRow.id == job_id, JobRow.status == "queued"))
    running = {"status": "running", "worker_id": worker_id, "attempts": JobRow.attempts + 1, "started_at": now()}
    return session.scalar(statement.values(**running, progress=0).returning(JobRow.attempts))


def release(session: Session, worker_id: str, job_id: str, *, counts: bool = False, is_slow: bool = False) -> bool:
    """Put a job back in the queue, if it is still this worker's. An attempt `counts` if the job was at fault."""
    values = BACK_IN_QUEUE | {"attempts": JobRow.attempts - int(not counts)} | ({"is_small": False} if is_slow else {})
    statement = update(JobRow).where(*_held(worker_id, job_id)).values(values)
    return session.scalar(statement.returning(JobRow.id)) is not None


def fail(session: Session, worker_id: str, job_id: str, reason: str) -> bool:
    """End a job as failed, if it is still this worker's."""
    is_held = session.scalar(select(JobRow.id).where(*_held(worker_id, job_id)).with_for_update()) is not None
    if is_held:
        end_job(session, job_id, "failed", error=reason)
    return is_held


def beat(session: Session, worker_id: str) -> dict[str, int]:
    """Count one worker's beat, and return everyone's counts."""
    statement = upsert(session, WorkerRow).values(id=worker_id, beat=0)
    session.execute(statement.on_conflict_do_update(index_elements=["id"], set_={"beat": WorkerRow.beat + 1}))
    return {row.id: row.beat for row in session.scalars(select(WorkerRow))}


def forget(session: Session, worker_ids: Collection[str]) -> list[str]:
    """Forget these workers. Returns the jobs that were left with no worker, and so went back to the queue."""
    if worker_ids:
        unlocked = select(WorkerRow.id).where(WorkerRow.id.in_(worker_ids)).with_for_update(skip_locked=True)
        session.execute(delete(WorkerRow).where(WorkerRow.id.in_(unlocked)))
    has_worker = select(WorkerRow.id).where(WorkerRow.id == JobRow.worker_id).exists()
    statement = update(JobRow).where(_unlocked(JobRow.status == "running", ~has_worker)).values(BACK_IN_QUEUE)
    return list(session.scalars(statement.returning(JobRow.id)))


def _held(worker_id: str, job_id: str) -> tuple[ColumnElement[bool], ...]:
    return JobRow.id == job_id, JobRow.status == "running", JobRow.worker_id == worker_id


def _unlocked(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return JobRow.id.in_(select(JobRow.id).where(*conditions).with_for_update(skip_locked=True).correlate(None))
