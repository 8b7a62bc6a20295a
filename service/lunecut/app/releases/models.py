"""What follows when a model gains or loses a version."""

from sqlalchemy.orm import Session

from lunecut.app.releases.aliases import set_alias
from lunecut.errors import Conflict
from lunecut.model.decision_list import DecisionList
from lunecut.store import versions
from lunecut.store.jobs import cancel_trainings
from lunecut.store.models import remove_model
from lunecut.store.revision import begin_change
from lunecut.store.versions import About
from lunecut.wire.aliases import Target
from lunecut.wire.names import PRODUCTION


def add_version(
    session: Session, name: str, definition: DecisionList, about: About, held_out: bytes | None = None
) -> int:
    """A model's first version goes into production. Later ones wait to be promoted."""
    if about.reference:
        about.reference.check(definition)
    begin_change(session)
    is_first = not versions.has_versions(session, name)
    version = versions.insert_version(session, name, definition, about, held_out)
    if is_first:
        set_alias(session, name, PRODUCTION, Target(version=version), force=True)
    return version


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
