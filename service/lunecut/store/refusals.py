"""How many of a model's predictions were refused, minute by minute, from all replicas."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from lunecut.store.database import upsert
from lunecut.store.schema import RefusalRow, now
from lunecut.wire.log import Period

KEPT = timedelta(days=31)


def add_refusals(session: Session, counts: Mapping[str, int]) -> None:
    minute = now().replace(second=0, microsecond=0)
    for model, requests in sorted(counts.items()):  # in one order, so that two replicas cannot deadlock
        statement = upsert(session, RefusalRow).values(model=model, minute=minute, requests=requests)
        total = {"requests": RefusalRow.requests + requests}
        session.execute(statement.on_conflict_do_update(index_elements=["model", "minute"], set_=total))
        session.execute(delete(RefusalRow).where(RefusalRow.model == model, RefusalRow.minute < minute - KEPT))


def count_refusals(session: Session, model: str, period: Period) -> tuple[int, datetime | None]:
    """In the minutes that the period touches, by default its last day, and the latest of those that had one."""
    until = period.until or now()
    since = (period.since or until - timedelta(days=1)).replace(second=0, microsecond=0)
    query = select(func.sum(RefusalRow.requests), func.max(RefusalRow.minute)).where(RefusalRow.model == model)
    requests, latest = session.execute(query.where(RefusalRow.minute >= since, RefusalRow.minute < until)).one()
    return int(requests or 0), latest
