"""Make and revoke named keys, so that somebody can always make another."""

import secrets
from hashlib import sha256

from sqlalchemy.orm import Session

from lunecut.core.logs import SECRET_PREFIX
from lunecut.errors import Conflict
from lunecut.store import keys
from lunecut.store.revision import begin_change
from lunecut.wire.keys import IssuedKey, NewKey


def issue_key(session: Session, new: NewKey, has_outside_admin: bool) -> IssuedKey:
    """`has_outside_admin`: whether a key in the environment can manage keys."""
    begin_change(session)
    if new.role != "admin" and not (has_outside_admin or keys.admins(session)):
        raise Conflict("Once there is a key, every call needs one. Make a key with the role admin first.")
    secret = SECRET_PREFIX + secrets.token_urlsafe(32)
    # 256 random bits cannot be guessed from their hash, so it need not be a slow one.
    return IssuedKey(**dict(keys.add_key(session, new, sha256(secret.encode()).digest())), secret=secret)


def revoke_key(session: Session, name: str, has_outside_admin: bool) -> None:
    begin_change(session)
    if not has_outside_admin and keys.admins(session) == [name]:
        raise Conflict("This is the last key that can make keys. Make another with the role admin first.")
    keys.mark_revoked(session, name)
