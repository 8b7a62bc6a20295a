"""The count of changes to versions and aliases: replicas poll it, and changes take turns on it."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lunecut.store.schema import RevisionRow


def current_revision(session: Session) -> int:
    return session.execute(select(RevisionRow.revision)).scalar_one()


def begin_change(session: Session) -> int:
    """Wait for other changes to commit, and return this one's revision."""
    statement = update(RevisionRow).values(revision=RevisionRow.revision + 1).returning(RevisionRow.revision)
    return session.execute(statement).scalar_one()
