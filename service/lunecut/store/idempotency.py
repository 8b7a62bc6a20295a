"""A retried request does its work once."""

from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import NamedTuple

import msgspec
from pydantic import BaseModel
from sqlalchemy import delete
from sqlalchemy.orm import Session

from lunecut.errors import InvalidInput
from lunecut.store.actor import current_actor
from lunecut.store.database import upsert
from lunecut.store.schema import IdempotencyRow, now

KEPT_FOR = timedelta(hours=24)
SENT = "sent:"  # begins a fingerprint of what was sent. Any other comes from 0.2.0, and cannot be worked out again


class Idempotency(NamedTuple):
    key: str
    fingerprint: str


def once(session: Session, idempotency: Idempotency | None, work: Callable[[], str]) -> str:
    """The id that `work` returns, or returned the first time. The key and the work commit together."""
    if idempotency is None:
        return work()
    session.execute(delete(IdempotencyRow).where(IdempotencyRow.created_at < now() - KEPT_FOR))
    # A concurrent twin waits here until the first has committed or rolled back.
    claim = upsert(session, IdempotencyRow).values(**idempotency._asdict(), outcome="").on_conflict_do_nothing()
    is_first = session.scalar(claim.returning(IdempotencyRow.key)) is not None
    row = session.get_one(IdempotencyRow, idempotency.key)
    if is_first:
        row.outcome = work()
    elif row.fingerprint.startswith(SENT) and row.fingerprint != idempotency.fingerprint:
        raise InvalidInput("This Idempotency-Key was used for a different request. Send a new key.")
    return row.outcome


def idempotency_of(key: str | None, *request: object) -> Idempotency | None:
    """`request` tells this request from another that might reuse its key.

    Give only what the caller sent. A default or anything computed may differ after an upgrade, when the retry comes.
    """
    if not key:
        return None
    name, key_scope, _ = current_actor()
    owner = f"{name}\n" if key_scope else ""  # teams that cannot see each other's work do not share these either
    sent = msgspec.json.encode(request, enc_hook=_given, order="sorted")
    return Idempotency(owner + key, SENT + sha256(sent).hexdigest())


def _given(record: BaseModel) -> object:
    return record.model_dump(mode="json", by_alias=True, exclude_unset=True)
