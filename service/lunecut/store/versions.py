"""Versions: immutable, and numbered from 1 within a model."""

from collections.abc import Collection

import msgspec
from sqlalchemy import delete, exists, select, tuple_
from sqlalchemy.orm import Session

from lunecut.data.files.description import TableDescription
from lunecut.errors import Conflict, InvalidInput, NotFound
from lunecut.model.compatibility import Signature, needed_columns
from lunecut.model.decision_list import DecisionList
from lunecut.model.drift import Reference
from lunecut.model.formula import formula
from lunecut.model.loading import parse_model
from lunecut.model.rules import readable_steps
from lunecut.store.database import upsert
from lunecut.store.paging import page_of
from lunecut.store.schema import AliasRow, ModelRow, OmissionRow, VersionRow
from lunecut.wire.models import FeatureKind, Provenance, Version, VersionInterface, VersionSummary
from lunecut.wire.operating_points import Threshold
from lunecut.wire.paging import Page

SHOWN_WEIGHTS = 100_000  # in a version's steps: a few seconds of work, and about 20 MB of JSON


class About(Provenance):
    reading: TableDescription | None = None
    """How the training file was read, and so how files sent for prediction are."""
    reference: Reference | None = None
    """What drift is measured against. Null for a version of 0.1.0, and for one that was fitted in Python."""
    on_decision: list[str] | None = None
    """Those of the notes and warnings that hold only under this decision. Null for a version from before 0.3.0."""


def get_interface(session: Session, model: str, version: int) -> VersionInterface:
    definition = read_definition(session, model, version)
    return VersionInterface(
        model=model,
        version=version,
        created_at=_row(session, model, version).created_at,
        aliases=aliases_using(session, model, version),
        features=[
            FeatureKind(name=one.name, kind=one.kind, date_format=one.written_date, clock=one.clock)
            for one in definition.features
        ],
        needed=_needed(definition),
        classes=definition.classes,
        otherwise=definition.otherwise,
    )


def get_version(session: Session, model: str, version: int) -> Version:
    definition, about = read_definition(session, model, version), read_about(session, model, version)
    point = definition.decision
    return Version(
        **dict(VersionSummary.model_validate(_row(session, model, version))),
        **dict(about.part(Provenance)),
        aliases=aliases_using(session, model, version),
        features=definition.features,
        needed=_needed(definition),
        classes=definition.classes,
        steps=readable_steps(definition, SHOWN_WEIGHTS),
        formula=formula(definition),
        decision=Threshold(label=definition.classes[point.label], threshold=point.threshold)
        if point
        else definition.doubt,
        scale=definition.scale,
        reasons=definition.reasons,
    )


def list_versions(session: Session, model: str, cursor: int | None, limit: int) -> Page[VersionSummary]:
    require_model(session, model)
    query = select(VersionRow).where(VersionRow.model == model)
    return page_of(session, query, VersionRow.version, cursor, limit, VersionSummary.model_validate)


def read_definition(session: Session, model: str, version: int) -> DecisionList:
    row = _row(session, model, version)
    try:
        return parse_model(row.definition.encode(), row.about)
    except InvalidInput as error:
        raise Conflict(f"Version {version} of {model!r} cannot be loaded. {error}") from None


def read_signature(session: Session, model: str, version: int) -> Signature:
    try:
        return msgspec.json.decode(_row(session, model, version).definition, type=Signature)
    except msgspec.MsgspecError as error:
        raise Conflict(f"Version {version} of {model!r} cannot be loaded. {error}.") from None


def read_about(session: Session, model: str, version: int) -> About:
    return About.model_validate(_row(session, model, version).about)


def read_positive_class(session: Session, model: str, version: int) -> str | None:
    """That of its own metrics. None also if the version is gone."""
    query = select(VersionRow.about["metrics", "positive_class"].as_json())
    return session.scalar(query.where(VersionRow.model == model, VersionRow.version == version))


def read_held_out(session: Session, model: str, version: int) -> bytes | None:
    return _row(session, model, version).held_out


def insert_version(session: Session, model: str, definition: DecisionList, about: About, held_out: bytes | None) -> int:
    """Call after `begin_change`, which makes the numbering atomic."""
    counter = session.get(ModelRow, model) or ModelRow(name=model, last_version=0)
    counter.last_version += 1
    session.add(counter)
    session.flush()
    row = VersionRow(
        model=model,
        version=counter.last_version,
        hyperplanes=len(definition.steps),
        accuracy=about.metrics and about.metrics.accuracy,
        definition=definition.model_dump_json(),
        about=about.model_dump(mode="json"),
        held_out=held_out,
    )
    session.add(row)
    session.flush()
    return row.version


def remove_version(session: Session, model: str, version: int) -> None:
    """Call after `begin_change`."""
    session.execute(delete(VersionRow).where(VersionRow.model == model, VersionRow.version == version))


def still_stored(session: Session, keys: Collection[tuple[str, int]]) -> set[tuple[str, int]]:
    """Those of the (model, version) pairs that are still stored."""
    pair = (VersionRow.model, VersionRow.version)
    return {(model, version) for model, version in session.execute(select(*pair).where(tuple_(*pair).in_(keys)))}


def add_omissions(session: Session, omissions: Collection[tuple[str, int, int]]) -> None:
    """Each is a model, a version, and the place of a feature that its callers left out."""
    stored = still_stored(session, {omission[:2] for omission in omissions})
    for model, version, feature in sorted(omission for omission in omissions if omission[:2] in stored):
        statement = upsert(session, OmissionRow).values(model=model, version=version, feature=feature)
        session.execute(statement.on_conflict_do_nothing())


def read_omissions(session: Session, model: str, version: int) -> list[int]:
    return list(session.scalars(select(OmissionRow.feature).filter_by(model=model, version=version)))


def require_version(session: Session, model: str, version: int) -> None:
    _row(session, model, version)


def has_versions(session: Session, model: str) -> bool:
    return bool(session.scalar(select(exists().where(VersionRow.model == model))))


def require_model(session: Session, model: str) -> None:
    if not has_versions(session, model):
        raise NotFound(f"There is no model {model!r}.")


def _row(session: Session, model: str, version: int) -> VersionRow:
    if (row := session.get(VersionRow, (model, version))) is None:
        require_model(session, model)
        raise NotFound(f"The model {model!r} has no version {version}.")
    return row


def aliases_using(session: Session, model: str, version: int) -> list[str]:
    uses = (AliasRow.version == version) | (AliasRow.canary_version == version) | (AliasRow.shadow_version == version)
    return list(session.scalars(select(AliasRow.alias).where(AliasRow.model == model, uses).order_by(AliasRow.alias)))


def _needed(definition: DecisionList) -> list[str]:
    needed = needed_columns(definition)
    return [feature.name for feature in definition.features if feature.name in needed]
