"""Models: a name with its versions and aliases."""

from sqlalchemy import ColumnElement, delete, func, select, true
from sqlalchemy.orm import Session

from lunecut.model.decision_list import DecisionList
from lunecut.store.aliases import aliases_of, point
from lunecut.store.revision import begin_change
from lunecut.store.schema import AliasEventRow, AliasRow, LogRow, VersionRow
from lunecut.store.versions import About, has_versions, insert_version, require_model
from lunecut.wire.aliases import Alias, Target
from lunecut.wire.models import Model
from lunecut.wire.names import PRODUCTION
from lunecut.wire.paging import Page


def get_model(session: Session, name: str) -> Model:
    require_model(session, name)
    return _models(session, VersionRow.model == name, 1)[0]


def list_models(session: Session, cursor: str | None, limit: int) -> Page[Model]:
    models = _models(session, VersionRow.model > cursor if cursor else true(), limit + 1)
    return Page(items=models[:limit], next=models[limit - 1].name if len(models) > limit else None)


def add_version(
    session: Session, name: str, definition: DecisionList, about: About, held_out: bytes | None = None
) -> int:
    """A model's first version goes into production. Later ones wait to be promoted."""
    if about.reference:
        about.reference.check(definition)
    revision = begin_change(session)
    is_first = not has_versions(session, name)
    version = insert_version(session, name, definition, about, held_out)
    if is_first:
        point(session, Alias(model=name, alias=PRODUCTION, version=version), [], "set", revision)
    return version


def remove_model(session: Session, name: str) -> None:
    """Call after `begin_change`."""
    for table in (LogRow, AliasEventRow, AliasRow, VersionRow):
        session.execute(delete(table).where(table.model == name))


def _models(session: Session, condition: ColumnElement[bool], limit: int) -> list[Model]:
    query = select(VersionRow.model, func.count(), func.max(VersionRow.version), func.max(VersionRow.created_at))
    rows = session.execute(
        query.where(condition).group_by(VersionRow.model).order_by(VersionRow.model).limit(limit)
    ).all()
    targets: dict[str, dict[str, Target]] = {row.model: {} for row in rows}
    for alias in aliases_of(session, list(targets)):
        targets[alias.model][alias.alias] = alias.part(Target)
    return [
        Model(name=name, versions=count, latest_version=latest, updated_at=updated_at, aliases=targets[name])
        for name, count, latest, updated_at in rows
    ]
