"""What follows when a model gains or loses a version."""

from sqlalchemy.orm import Session

from lunecut.errors import Conflict
from lunecut.store import versions
from lunecut.store.jobs import cancel_trainings
from lunecut.store.models import remove_model
from lunecut.store.revision import begin_change


def delete_version(session: Session, name: str, version: int) -> None:
    """The model goes with its last one."""
    begin_change(session)
    versions.require_version(session, name, version)
    if aliases := versions.aliases_using(session, name, version):
        raise Conflict(f"The alias {aliases[0]!r} uses version {version}. Move or delete the alias first.")
    versions.remove_version(session, name, version)
    if not versions.has_versions(session, name):
        remove_model(session, name)


def delete_model(session: Session, name: str) -> None:
    """With its log, and its pending trainings, which would bring it back."""
    begin_change(session)
    if not cancel_trainings(session, name):
        versions.require_model(session, name)
    remove_model(session, name)
