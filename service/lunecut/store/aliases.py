"""Aliases: which version answers, and how that has changed."""

from typing import Any, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lunecut.errors import NotFound
from lunecut.store.paging import page_of
from lunecut.store.revision import begin_change
from lunecut.store.schema import AliasEventRow, AliasRow
from lunecut.store.versions import require_model, still_stored
from lunecut.wire.aliases import Alias, AliasAction, AliasEvent, Canary
from lunecut.wire.paging import Page


class Route(NamedTuple):
    """A target, in the light form that a replica keeps for every alias."""

    version: int
    canary_version: int | None
    canary_share: float | None
    shadow_version: int | None

    def versions(self) -> list[int]:
        return [number for number in (self.version, self.canary_version, self.shadow_version) if number]


def get_alias(session: Session, model: str, alias: str) -> Alias:
    return _describe(_row(session, model, alias))


def aliases_of(session: Session, models: list[str]) -> list[Alias]:
    rows = session.scalars(select(AliasRow).where(AliasRow.model.in_(models)).order_by(AliasRow.alias))
    return [_describe(row) for row in rows]


def all_routes(session: Session) -> dict[tuple[str, str], Route]:
    query = select(AliasRow.model, AliasRow.alias, *(getattr(AliasRow, name) for name in Route._fields))
    return {(model, alias): Route._make(route) for model, alias, *route in session.execute(query)}


def find_alias(session: Session, model: str, alias: str) -> Alias | None:
    row = session.get(AliasRow, (model, alias))
    return _describe(row) if row else None


def latest_revision(session: Session, model: str, alias: str) -> int:
    """Of the alias's last change, or 0 if there is no such alias."""
    query = select(func.max(AliasEventRow.revision)).where(AliasEventRow.model == model, AliasEventRow.alias == alias)
    return (session.scalar(query) or 0) if find_alias(session, model, alias) else 0


def earlier_versions(session: Session, model: str, alias: str) -> list[int]:
    """Those that the alias meant before and that are still stored, the latest last."""
    earlier = _row(session, model, alias).earlier_versions
    stored = still_stored(session, [(model, version) for version in earlier])
    return [version for version in earlier if (model, version) in stored]


def point(session: Session, alias: Alias, earlier: list[int], action: AliasAction, revision: int) -> Alias:
    """Store where an alias points, with an event in its history. `revision` comes from `begin_change`."""
    names, canary = {"model": alias.model, "alias": alias.alias}, alias.canary
    route = Route(alias.version, canary.version if canary else None, canary.share if canary else None, alias.shadow)
    session.merge(AliasRow(**names, **route._asdict(), earlier_versions=earlier))
    session.add(AliasEventRow(**names, **route._asdict(), revision=revision, action=action))
    return alias


def delete_alias(session: Session, model: str, alias: str) -> None:
    revision = begin_change(session)
    session.delete(_row(session, model, alias))
    session.add(AliasEventRow(model=model, alias=alias, revision=revision, action="delete"))


def alias_history(session: Session, model: str, alias: str, cursor: int | None, limit: int) -> Page[AliasEvent]:
    query = select(AliasEventRow).where(AliasEventRow.model == model, AliasEventRow.alias == alias)
    page = page_of(session, query, AliasEventRow.revision, cursor, limit, _describe_event)
    if not page.items:
        _row(session, model, alias)
    return page


def _row(session: Session, model: str, alias: str) -> AliasRow:
    if (row := session.get(AliasRow, (model, alias))) is None:
        require_model(session, model)
        raise NotFound(f"The model {model!r} has no alias {alias!r}.").coded("no_alias")
    return row


def _canary(row: Any) -> Canary | None:
    return Canary(version=row.canary_version, share=row.canary_share) if row.canary_version else None


def _describe(row: AliasRow) -> Alias:
    return Alias(model=row.model, alias=row.alias, version=row.version, canary=_canary(row), shadow=row.shadow_version)


def _describe_event(row: Any) -> AliasEvent:
    return AliasEvent(
        action=row.action,
        version=row.version,
        canary=_canary(row),
        shadow=row.shadow_version,
        author=row.author,
        created_at=row.created_at,
    )
