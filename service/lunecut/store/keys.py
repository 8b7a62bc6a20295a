"""Named keys, of which only hashes are stored, and the trail of what they have changed."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lunecut.errors import Conflict, NotFound
from lunecut.store.paging import page_of
from lunecut.store.schema import AuditRow, KeyRow, now
from lunecut.wire.keys import AuditEntry, Key, NewKey
from lunecut.wire.paging import Page


def add_key(session: Session, new: NewKey, digest: bytes) -> Key:
    """Call after `begin_change`, as `mark_revoked` too."""
    if session.get(KeyRow, new.name):
        raise Conflict(f"The name {new.name!r} is taken. A revoked key keeps its name, so choose another.")
    session.add(row := KeyRow(**dict(new), digest=digest))
    session.flush()
    return Key.model_validate(row)


def mark_revoked(session: Session, name: str) -> None:
    if (row := session.get(KeyRow, name)) is None:
        raise NotFound(f"There is no key {name!r}.")
    row.revoked_at = row.revoked_at or now()


def list_keys(session: Session, cursor: str | None, limit: int) -> Page[Key]:
    return page_of(session, select(KeyRow), KeyRow.name, cursor, limit, Key.model_validate, rising=True)


def keys_by_digest(session: Session) -> dict[bytes, Key]:
    """Revoked ones too."""
    return {row.digest: Key.model_validate(row) for row in session.scalars(select(KeyRow))}


def list_audit(session: Session, author: str | None, cursor: str | None, limit: int) -> Page[AuditEntry]:
    query = select(AuditRow).where(AuditRow.author == author) if author else select(AuditRow)
    return page_of(session, query, AuditRow.id, cursor, limit, AuditEntry.model_validate)


def admins(session: Session) -> list[str]:
    return list(session.scalars(select(KeyRow.name).where(KeyRow.role == "admin", KeyRow.revoked_at.is_(None))))
