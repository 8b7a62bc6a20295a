"""Models: a name with its versions and aliases."""

from sqlalchemy import ColumnElement, delete, func, select, true
from sqlalchemy.orm import Session

from lunecut.store.aliases import aliases_of
from lunecut.store.schema import AliasEventRow, AliasRow, LogRow, RefusalRow, VersionRow
from lunecut.store.versions import require_model
from lunecut.wire.aliases import Target
from lunecut.wire.models import Model
from lunecut.wire.paging import Page


def get_model(session: Session, name: str) -> Model:
    require_model(session, name)
    return _models(session, VersionRow.model == name, 1)[0]


def list_models(session: Session, cursor: str | None, limit: int) -> Page[Model]:
    models = _models(session, VersionRow.model > cursor if cursor else true(), limit + 1)
    return Page(items=models[:limit], next=models[limit - 1].name if len(models) > limit else None)


def remove_model(session: Session, name: str) -> None:
    """Call after `begin_change`."""
    for table in (LogRow, RefusalRow, AliasEventRow, AliasRow, VersionRow):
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
