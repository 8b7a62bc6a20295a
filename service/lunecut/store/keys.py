"""Named keys, of which only hashes are stored, and the trail of what they have changed."""

import secrets
from hashlib import sha256

from sqlalchemy import select
from sqlalchemy.orm import Session

from lunecut.core.logs import SECRET_PREFIX
from lunecut.errors import Conflict, NotFound
from lunecut.store.paging import page_of
from lunecut.store.revision import begin_change
from lunecut.store.schema import AuditRow, KeyRow, now
from lunecut.wire.keys import AuditEntry, IssuedKey, Key, NewKey
from lunecut.wire.paging import Page


def issue_key(session: Session, new: NewKey, has_outside_admin: bool) -> IssuedKey:
    """`has_outside_admin`: whether a key in the environment can manage keys."""
    begin_change(session)
    if session.get(KeyRow, new.name):
        raise Conflict(f"The name {new.name!r} is taken. A revoked key keeps its name, so choose another.")
    if new.role != "admin" and not (has_outside_admin or _admins(session)):
        raise Conflict("Once there is a key, every call needs one. Make a key with the role admin first.")
    secret = SECRET_PREFIX + secrets.token_urlsafe(32)
    # 256 random bits cannot be guessed from their hash, so it need not be a slow one.
    row = KeyRow(**dict(new), digest=sha256(secret.encode()).digest())
    session.add(row)
    session.flush()
    return IssuedKey(**dict(_describe(row)), secret=secret)


def revoke_key(session: Session, name: str, has_outside_admin: bool) -> None:
    begin_change(session)
    if (row := session.get(KeyRow, name)) is None:
        raise NotFound(f"There is no key {name!r}.")
    if not has_outside_admin and _admins(session) == [name]:
        raise Conflict("This is the last key that can make keys. Make another with the role admin first.")
    row.revoked_at = row.revoked_at or now()


def list_keys(session: Session, cursor: str | None, limit: int) -> Page[Key]:
    return page_of(session, select(KeyRow), KeyRow.name, cursor, limit, _describe, rising=True)


def keys_by_digest(session: Session) -> dict[bytes, Key]:
    """Revoked ones too."""
    return {row.digest: _describe(row) for row in session.scalars(select(KeyRow))}


def list_audit(session: Session, author: str | None, cursor: str | None, limit: int) -> Page[AuditEntry]:
    query = select(AuditRow).where(AuditRow.author == author) if author else select(AuditRow)
    return page_of(
        session, query, AuditRow.id, cursor, limit, lambda row: AuditEntry.model_validate(row, from_attributes=True)
    )


def _admins(session: Session) -> list[str]:
    return list(session.scalars(select(KeyRow.name).where(KeyRow.role == "admin", KeyRow.revoked_at.is_(None))))


def _describe(row: KeyRow) -> Key:
    return Key.model_validate(row, from_attributes=True)
