"""Aliases: which version answers, and how that has changed."""

from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from lunecut.errors import Code, Conflict, InvalidInput, NotFound
from lunecut.model.compatibility import Signature, breaking_change, spares_named_rows
from lunecut.store.paging import page_of
from lunecut.store.revision import begin_change
from lunecut.store.schema import AliasEventRow, AliasRow
from lunecut.store.versions import read_signature, require_model, still_stored
from lunecut.wire.aliases import Alias, AliasAction, AliasEvent, AliasState, Canary, Target
from lunecut.wire.paging import Page

MAX_ROLLBACKS = 100


class Route(NamedTuple):
    """A target, in the light form that a replica keeps for every alias."""

    version: int
    canary_version: int | None
    canary_share: float | None
    shadow_version: int | None

    def versions(self) -> list[int]:
        return [number for number in (self.version, self.canary_version, self.shadow_version) if number]


def get_alias(session: Session, model: str, alias: str) -> AliasState:
    row = _row(session, model, alias)
    return AliasState(**dict(_describe(row)), rollback_to=_way_back(session, row)[0])


def aliases_of(session: Session, models: list[str]) -> list[Alias]:
    rows = session.scalars(select(AliasRow).where(AliasRow.model.in_(models)).order_by(AliasRow.alias))
    return [_describe(row) for row in rows]


def all_routes(session: Session) -> dict[tuple[str, str], Route]:
    query = select(AliasRow.model, AliasRow.alias, *(getattr(AliasRow, name) for name in Route._fields))
    return {(model, alias): Route._make(route) for model, alias, *route in session.execute(query)}


def set_alias(session: Session, model: str, alias: str, target: Target, force: bool) -> Alias:
    """The caller has seen that the versions load, which takes too long to do while others wait."""
    revision = begin_change(session)
    if target.canary and target.canary.version == target.version:
        raise InvalidInput("The canary is the alias's own version. Name another, or leave the canary out.")
    if target.shadow:
        if target.in_use().count(target.shadow) > 1:
            raise InvalidInput("The shadow already answers for this alias. Name another, or leave the shadow out.")
        read_signature(session, model, target.shadow)
    row = session.get(AliasRow, (model, alias))
    current = row.version if row else target.version
    answering = [target.version, target.canary.version] if target.canary else [target.version]
    candidates = {version: read_signature(session, model, version) for version in answering}
    if not force and candidates.keys() != {current}:
        _refuse_breaking(current, read_signature(session, model, current), candidates)
    if row is None:
        row = AliasRow(model=model, alias=alias, earlier_versions=[])
    elif (row.version, _canary(row), row.shadow_version) == (target.version, target.canary, target.shadow):
        return _describe(row)
    elif row.version != target.version:
        row.earlier_versions = [*row.earlier_versions, row.version][-MAX_ROLLBACKS:]
    return _point(session, row, target, "set", revision)


def promote(session: Session, model: str, alias: str, version: int, expected: int, force: bool) -> Alias:
    """From the `expected` version only. A canary or shadow of some other version stays."""
    begin_change(session)
    current = _describe(_row(session, model, alias))
    require_at(current, expected)
    canary = current.canary if current.canary and current.canary.version != version else None
    target = Target(version=version, canary=canary, shadow=None if current.shadow == version else current.shadow)
    return set_alias(session, model, alias, target, force)


def require_at(alias: Alias, version: int) -> None:
    if alias.version != version:
        cause = f"The alias {alias.alias!r} now means version {alias.version}, not {version}."
        raise Conflict(cause, "Look at the alias again.", if_version=[str(alias.version)]).coded("alias_moved")


def roll_back(session: Session, model: str, alias: str, to: int | None = None) -> Alias:
    """End the canary if there is one. Otherwise go back to the latest earlier version that still exists.

    Either ends the shadow.
    """
    revision = begin_change(session)
    row = _row(session, model, alias)
    version, earlier_versions = _way_back(session, row)
    if version is None:
        raise Conflict(f"The alias {alias!r} has no earlier version to go back to.")
    if to not in (None, version):
        cause = f"A rollback of {alias!r} now leads to version {version}, not {to}."
        raise Conflict(cause, "Look at the alias again.").coded("alias_moved")
    row.earlier_versions = earlier_versions
    return _point(session, row, Target(version=version), "rollback", revision)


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


def _refuse_breaking(current: int, old: Signature, candidates: dict[int, Signature]) -> None:
    """The worst first, so that a caller who forces the milder kind has overlooked nothing."""
    for version, new in sorted(candidates.items(), key=lambda each: spares_named_rows(old, each[1])):
        if change := breaking_change(old, new):
            cause = f"In place of version {current}, version {version} {change}"
            code: Code = "breaks_unnamed_rows" if spares_named_rows(old, new) else "breaks_callers"
            raise Conflict(cause, "Add force=true to go ahead.", force=()).coded(code)


def _way_back(session: Session, row: AliasRow) -> tuple[int | None, list[int]]:
    """The version that a rollback leads to, and those that are left for further ones."""
    if row.canary_version is not None:
        return row.version, row.earlier_versions
    stored = still_stored(session, [(row.model, earlier) for earlier in row.earlier_versions])
    left = [earlier for earlier in row.earlier_versions if (row.model, earlier) in stored]
    while left:
        if (version := left.pop()) != row.version:
            return version, left
    return None, []


def _point(session: Session, row: AliasRow, target: Target, action: AliasAction, revision: int) -> Alias:
    canary = target.canary
    route = Route(target.version, canary.version if canary else None, canary.share if canary else None, target.shadow)
    row.version, row.canary_version, row.canary_share, row.shadow_version = route
    event = AliasEventRow(model=row.model, alias=row.alias, revision=revision, action=action, **route._asdict())
    session.add_all([row, event])
    return _describe(row)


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
