"""The prediction log at rest: runs of rows in compressed parts, since a table row for each would cost ten times the
prediction. A part lists a four-byte key for each row's id, so the database can find the parts that may hold one.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, Self, get_args

from sqlalchemy import ColumnElement, LargeBinary, Select, delete, func, insert, literal, or_, select, update
from sqlalchemy.orm import Session

from lunecut.errors import NotFound
from lunecut.store.database import upsert
from lunecut.store.revision import begin_change
from lunecut.store.schema import LogErasureRow, LogLedgerRow, LogPartRow, LogRow, LogSpoolRow, now
from lunecut.store.versions import require_model
from lunecut.wire.log import Log, LogSettings, Period

# Outcomes are `pending` until they are in their predictions' ledgers, and then `settled`, or `waiting` if they found
# none. 0.2.0 stored plain `outcomes`. A `confirming` part says that the other predictions of a period were right.
PartKind = Literal["predictions", "outcomes", "pending", "waiting", "settled", "confirming"]
OUTCOME_KINDS: tuple[PartKind, ...] = ("outcomes", "pending", "waiting", "settled")  # in the order of their way
HOUR = 3600 * 10**9  # times are nanoseconds since 1970. No part spans two hours
END_OF_TIME = 2**63 - 1
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PARTS_AT_ONCE = 16


def nanoseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def moment_of(at: int) -> datetime:
    return EPOCH + timedelta(microseconds=at // 1000)


class Span(NamedTuple):
    since: int = 0
    until: int = END_OF_TIME

    @classmethod
    def of(cls, period: Period) -> Self:
        since, until = period.since, period.until
        return cls(nanoseconds(since) if since else 0, nanoseconds(until) if until else END_OF_TIME)


class PartSummary(NamedTuple):
    """What is known of a part without reading it."""

    id: int
    kind: PartKind
    version: int
    shadow: int | None
    first_at: int
    last_at: int
    rows: int
    size: int
    revision: int | None
    outcomes: int | None
    """These two are its ledger's, if it has one."""


class Ledger(NamedTuple):
    """What changes about a part's predictions as their outcomes come."""

    outcomes: int
    tallies: bytes
    sample: bytes
    entries: bytes


class LogPart(NamedTuple):
    model: str
    kind: PartKind
    version: int
    """0 for outcomes."""
    shadow: int | None
    first_at: int
    last_at: int
    rows: int
    id_keys: bytes
    request_keys: bytes
    answers: bytes
    inputs: bytes
    ledger: Ledger | None


def set_log(session: Session, model: str, settings: LogSettings) -> None:
    begin_change(session)
    require_model(session, model)
    row = session.get(LogRow, model) or LogRow(model=model, keep_days=settings.keep_days)
    row.paused = settings.paused
    if "keep_days" in settings.model_fields_set:
        row.keep_days = settings.keep_days
    session.add(row)
    session.flush()


def get_log(session: Session, model: str, since: int = 0) -> Log:
    row, part = log_row(session, model), LogPartRow
    query = select(part.kind, func.sum(part.rows), func.sum(part.size + func.coalesce(LogLedgerRow.size, 0)))
    query = query.outerjoin(LogLedgerRow).where(part.model == model, part.last_at >= since)
    totals = session.execute(query.group_by(part.kind)).all()
    rows = {kind: int(count) for kind, count, _ in totals}
    return Log(
        model=model,
        keep_days=row.keep_days,
        paused=row.paused,
        started_at=row.started_at,
        predictions=rows.get("predictions", 0),
        outcomes=sum(rows.get(kind, 0) for kind in OUTCOME_KINDS),
        stored_bytes=sum(int(size) for _, _, size in totals),
    )


def delete_log(session: Session, model: str) -> None:
    begin_change(session)
    session.delete(log_row(session, model))


def all_logs(session: Session) -> dict[str, bool]:
    """The models that keep one, and whether it takes new rows."""
    return {model: not paused for model, paused in session.execute(select(LogRow.model, LogRow.paused))}


def log_row(session: Session, model: str) -> LogRow:
    if (row := session.get(LogRow, model)) is None:
        require_model(session, model)
        remedy = f'Turn it on with PUT /models/{model}/log {{"keep_days": 30}}.'
        raise NotFound(f"The model {model!r} keeps no log.", remedy).coded("no_log")
    return row


def note(session: Session, model: str, /, **values: Any) -> None:
    """Set these fields of the log's row."""
    session.execute(update(LogRow).where(LogRow.model == model).values(values))


def lock_log(session: Session, model: str) -> int | None:
    """Wait for others who change its parts. Returns when the log was turned on, or None if it is off."""
    statement = update(LogRow).where(LogRow.model == model).values(changes=LogRow.changes + 1)
    started_at = session.scalar(statement.returning(LogRow.started_at))
    return None if started_at is None else nanoseconds(started_at)


def lock_existing_log(session: Session, model: str) -> None:
    """The same, but refuses if it is off."""
    lock_log(session, model)
    log_row(session, model)


def add_part(session: Session, part: LogPart) -> int:
    """Call after `lock_log`, as for all that change parts."""
    fields = {name: value for name, value in _sized(part).items() if name != "ledger"}
    part_id = session.execute(insert(LogPartRow).returning(LogPartRow.id), fields).scalar_one()
    if part.ledger:
        session.execute(insert(LogLedgerRow), _sized(part.ledger) | {"part_id": part_id, "revision": 0})
    return part_id


def replace_ledgers(session: Session, model: str, ledgers: dict[PartSummary, Ledger]) -> list[int]:
    """Returns the parts that it has left out, since they are no longer as they were read."""
    lock_existing_log(session, model)
    present = _as_stored(session, list(ledgers))
    for head in present.intersection(ledgers):
        session.execute(delete(LogLedgerRow).where(LogLedgerRow.part_id == head.id))
        fields = {"part_id": head.id, "revision": (head.revision or 0) + 1}
        session.execute(insert(LogLedgerRow), _sized(ledgers[head]) | fields)
    return [head.id for head in ledgers if head not in present]


def are_stored(session: Session, heads: Sequence[PartSummary]) -> bool:
    return _as_stored(session, heads) == set(heads)


def remove_parts(session: Session, heads: Sequence[PartSummary]) -> None:
    session.execute(delete(LogPartRow).where(LogPartRow.id.in_([head.id for head in heads])))


def find_parts(
    session: Session,
    model: str,
    kind: PartKind,
    span: Span,
    id_keys: Sequence[bytes] = (),
    request_key: bytes | None = None,
    after_part: int = 0,
) -> list[PartSummary]:
    """Those that may hold such rows, oldest first. A model's parts get their ids in the order they are stored."""
    part = LogPartRow
    query = _fields(*PartSummary._fields).where(part.model == model, part.kind == kind, part.id > after_part)
    query = query.where(part.last_at >= span.since, part.first_at < span.until)
    if id_keys:
        query = query.where(or_(*(_holds(session, part.id_keys, key) for key in id_keys)))
    if request_key:
        query = query.where(_holds(session, part.request_keys, request_key))
    return list(map(PartSummary._make, session.execute(query.order_by(part.first_at, part.id))))


def read_parts(session: Session, heads: Sequence[PartSummary], *fields: str) -> Iterator[tuple[Any, ...]]:
    """Those fields of each and of its ledger, in order."""
    query = _fields("id", *fields)
    for start in range(0, len(heads), PARTS_AT_ONCE):
        ids = [head.id for head in heads[start : start + PARTS_AT_ONCE]]
        found: dict[int, Any] = {row[0]: row for row in session.execute(query.where(LogPartRow.id.in_(ids)))}
        yield from (tuple(found[id][1:]) for id in ids)


def newest_part(session: Session, model: str) -> int:
    return session.scalar(select(func.max(LogPartRow.id)).where(LogPartRow.model == model)) or 0


def has_parts(session: Session, model: str, kinds: Sequence[PartKind]) -> bool:
    """Of these kinds, or of predictions without a ledger."""
    is_bare = (LogPartRow.kind == "predictions") & LogLedgerRow.part_id.is_(None)
    query = _fields("id").where(LogPartRow.model == model, LogPartRow.kind.in_(kinds) | is_bare)
    return session.scalar(query.limit(1)) is not None


def note_erasure(session: Session, model: str, digest: bytes) -> None:
    """So that rows of this id that some process has yet to write are not written."""
    session.execute(insert(LogErasureRow), {"model": model, "digest": digest, "erased_at": time.time_ns()})


def erasures_since(session: Session, model: str, at: int) -> dict[bytes, int]:
    row = LogErasureRow
    query = select(row.digest, row.erased_at).where(row.model == model, row.erased_at >= at).order_by(row.erased_at)
    return dict(session.execute(query).all())


def spool_position(session: Session, process: str) -> int:
    """How far a process's spools, taken end to end, have been stored."""
    return session.scalar(select(LogSpoolRow.position).where(LogSpoolRow.id == process)) or 0


def advance_spool(session: Session, process: str, start: int, end: int) -> bool:
    """False if an earlier try, whose reply was lost, has stored this stretch already."""
    statement = upsert(session, LogSpoolRow).values(id=process, position=end, written_at=now())
    moved = statement.on_conflict_do_update(
        index_elements=["id"], set_={"position": end, "written_at": now()}, where=LogSpoolRow.position <= start
    )
    return session.scalar(moved.returning(LogSpoolRow.id)) is not None


def note_waiting(session: Session, process: str, since: int | None) -> None:
    """That the process has yet to store rows which it answered from then on, or has none."""
    values = {"waiting_since": since, "written_at": now()}
    statement = upsert(session, LogSpoolRow).values(id=process, position=0, **values)
    session.execute(statement.on_conflict_do_update(index_elements=["id"], set_=values))


def others_have_rows(session: Session, process: str, before: int, silence: timedelta) -> bool:
    """Whether another process, which has not been silent for that long, has yet to store rows from before then."""
    row = LogSpoolRow
    query = select(row.id).where(row.written_at > now() - silence, row.waiting_since <= before, row.id != process)
    return session.scalar(query.limit(1)) is not None


def parts_before(session: Session, model: str, at: int, most: int) -> list[PartSummary]:
    """Some of those, of any kind, whose last row is from before then."""
    is_past = LogPartRow.kind.in_(get_args(PartKind)) & (LogPartRow.last_at < at)  # in the index's order
    query = _fields(*PartSummary._fields).where(LogPartRow.model == model, is_past)
    return list(map(PartSummary._make, session.execute(query.limit(most))))


def forget_old_notes(session: Session, age: timedelta) -> None:
    before = now() - age
    session.execute(delete(LogSpoolRow).where(LogSpoolRow.written_at < before))
    session.execute(delete(LogErasureRow).where(LogErasureRow.erased_at < nanoseconds(before)))


def due_for_measuring(session: Session) -> list[str]:
    return list(session.scalars(select(LogRow.model).where(_is_due())))


def claim_measuring(session: Session, model: str, patience: timedelta) -> int | None:
    """One process measures, and another may after `patience`. Returns the count of changes that it will cover."""
    statement = update(LogRow).where(LogRow.model == model, _is_due()).values(measure_after=now() + patience)
    return session.scalar(statement.returning(LogRow.changes))


def all_figures(session: Session) -> dict[str, list[Any]]:
    return dict(session.execute(select(LogRow.model, LogRow.figures)).all())


def _fields(*names: str) -> Select[Any]:
    columns = (getattr(LogPartRow if hasattr(LogPartRow, name) else LogLedgerRow, name) for name in names)
    return select(*columns).select_from(LogPartRow).outerjoin(LogLedgerRow)


def _as_stored(session: Session, heads: Sequence[PartSummary]) -> set[PartSummary]:
    query = _fields(*PartSummary._fields).where(LogPartRow.id.in_([head.id for head in heads]))
    return set(map(PartSummary._make, session.execute(query)))


def _sized(stored: LogPart | Ledger) -> dict[str, Any]:
    return stored._asdict() | {"size": sum(len(field) for field in stored if isinstance(field, bytes))}


def _is_due() -> ColumnElement[bool]:
    return (LogRow.changes != LogRow.measured_changes) & (LogRow.measure_after <= now())


def _holds(session: Session, keys: Any, key: bytes) -> ColumnElement[bool]:
    find = func.instr if session.get_bind().dialect.name == "sqlite" else func.pg_catalog.position
    return find(keys, literal(key, LargeBinary)) > 0
