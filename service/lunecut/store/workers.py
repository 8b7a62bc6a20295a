"""Workers' heartbeats. A beat is a count, not a time, so that no two clocks need agree."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lunecut.store.database import upsert
from lunecut.store.schema import WorkerRow


def beat(session: Session, worker_id: str) -> dict[str, int]:
    """Count one worker's beat, and return everyone's counts."""
    statement = upsert(session, WorkerRow).values(id=worker_id, beat=0)
    session.execute(statement.on_conflict_do_update(index_elements=["id"], set_={"beat": WorkerRow.beat + 1}))
    return {row.id: row.beat for row in session.scalars(select(WorkerRow))}


def forget(session: Session, worker_id: str) -> None:
    session.execute(delete(WorkerRow).where(WorkerRow.id == worker_id))
