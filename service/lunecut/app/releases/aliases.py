"""How an alias may move: to which targets, and where a rollback leads."""

from sqlalchemy.orm import Session

from lunecut.errors import Code, Conflict, InvalidInput
from lunecut.model.compatibility import Signature, breaking_change, needed_columns, spares_named_rows
from lunecut.store import aliases
from lunecut.store.revision import begin_change
from lunecut.store.versions import read_definition, read_omissions, read_signature
from lunecut.wire.aliases import Alias, AliasState, Target

MAX_ROLLBACKS = 100


def state_of(session: Session, model: str, alias: str) -> AliasState:
    current = aliases.get_alias(session, model, alias)
    revision = aliases.latest_revision(session, model, alias)
    return AliasState(**dict(current), rollback_to=_way_back(session, current)[0], revision=revision)


def set_alias(
    session: Session, model: str, alias: str, target: Target, force: bool, if_revision: int | None = None
) -> Alias:
    """The caller has seen that the versions load, which takes too long to do while others wait."""
    revision = begin_change(session)
    if target.canary and target.canary.version == target.version:
        raise InvalidInput("The canary is the alias's own version. Name another, or leave the canary out.")
    if target.shadow:
        if target.in_use().count(target.shadow) > 1:
            raise InvalidInput("The shadow already answers for this alias. Name another, or leave the shadow out.")
        read_signature(session, model, target.shadow)
    current, wanted = aliases.find_alias(session, model, alias), Alias(model=model, alias=alias, **dict(target))
    if current == wanted:
        return wanted
    _require_revision(session, model, alias, if_revision)
    serving = (current or target).version
    answering = [target.version, target.canary.version] if target.canary else [target.version]
    candidates = {version: read_signature(session, model, version) for version in answering}
    if not force and candidates.keys() != {serving}:
        _refuse_breaking(serving, old := read_signature(session, model, serving), candidates)
        omitted = {old.features[place].name for place in read_omissions(session, model, serving)}
        for version in sorted(candidates.keys() - {serving}) if omitted else ():
            if lacking := needed_columns(read_definition(session, model, version)).intersection(omitted):
                cause = f"Version {version} needs {min(lacking)!r}, which callers of version {serving} leave out."
                raise Conflict(cause, "Have them send it, and add force=true.", force=()).coded("breaks_callers")
    earlier = aliases.earlier_versions(session, model, alias) if current else []
    if serving != target.version:
        earlier = [*earlier, serving][-MAX_ROLLBACKS:]
    return aliases.point(session, wanted, earlier, "set", revision)


def roll_back(session: Session, model: str, alias: str, to: int | None = None, if_revision: int | None = None) -> Alias:
    """End the canary if there is one. Otherwise go back to the latest earlier version that still exists.

    Either ends the shadow.
    """
    revision = begin_change(session)
    version, earlier = _way_back(session, aliases.get_alias(session, model, alias))
    _require_revision(session, model, alias, if_revision)
    if version is None:
        raise Conflict(f"The alias {alias!r} has no earlier version to go back to.")
    if to not in (None, version):
        cause = f"A rollback of {alias!r} now leads to version {version}, not {to}."
        raise Conflict(cause, "Look at the alias again.").coded("alias_moved")
    return aliases.point(session, Alias(model=model, alias=alias, version=version), earlier, "rollback", revision)


def _require_revision(session: Session, model: str, alias: str, revision: int | None) -> None:
    if revision not in (None, aliases.latest_revision(session, model, alias)):
        raise Conflict(f"The alias {alias!r} has been changed meanwhile.", "Look at it again.").coded("alias_moved")


def _way_back(session: Session, current: Alias) -> tuple[int | None, list[int]]:
    """The version that a rollback leads to, and those that are left for further ones."""
    left = aliases.earlier_versions(session, current.model, current.alias)
    if current.canary:
        return current.version, left
    while left:
        if (version := left.pop()) != current.version:
            return version, left
    return None, []


def _refuse_breaking(current: int, old: Signature, candidates: dict[int, Signature]) -> None:
    """The worst first, so that a caller who forces the milder kind has overlooked nothing."""
    for version, new in sorted(candidates.items(), key=lambda each: spares_named_rows(old, each[1])):
        if change := breaking_change(old, new):
            cause = f"In place of version {current}, version {version} {change}"
            code: Code = "breaks_unnamed_rows" if spares_named_rows(old, new) else "breaks_callers"
            raise Conflict(cause, "Add force=true to go ahead.", force=()).coded(code)
