"""Versions: immutable, and numbered from 1 within a model."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from sqlalchemy import delete, exists, select, tuple_
from sqlalchemy.orm import Session

from lunecut.errors import Conflict, InvalidInput, NotFound
from lunecut.evaluation.metrics import Metrics, Scoring
from lunecut.features.schema import Feature
from lunecut.model.decision_list import DecisionList
from lunecut.model.loading import parse_model
from lunecut.model.rules import Rule, readable_steps
from lunecut.options.training import TrainOptions
from lunecut.records import Record
from lunecut.store.datasets import AppliedEdit
from lunecut.store.paging import Page, newest_first
from lunecut.store.schema import AliasRow, ModelRow, VersionRow
from lunecut.tables.description import TableDescription

ScoredOn = Literal["held_out", "held_out_edited", "validation"]


class Lineage(Record):
    dataset_id: str
    dataset_name: str
    dataset_digest: str
    edits: list[AppliedEdit]
    """The edits that led from an upload to the dataset, in order."""
    exclude: list[str]
    validation_dataset_id: str | None
    validation_digest: str | None
    seed: int
    job_id: str
    lunecut_version: str


class Provenance(Record):
    """Where a version comes from, and how good it is."""

    options: TrainOptions | None = None
    lineage: Lineage | None = None
    metrics: Metrics | None = None
    scored_on: ScoredOn | None = None
    """`held_out`: rows of the original upload, with their original labels. `validation`: the validation dataset.
    `held_out_edited`: rows of the edited dataset, because the upload was deleted; this flatters."""
    scoring: Scoring | None = None
    notes: list[str] = []
    warnings: list[str] = []
    imported: bool = False


class About(Provenance):
    reading: TableDescription | None = None
    """How the training file was read, and so how files sent for prediction are."""


class VersionSummary(Record):
    model: str
    version: int
    created_at: datetime
    hyperplanes: int
    accuracy: float | None


class Version(Provenance, VersionSummary):
    aliases: list[str]
    features: list[Feature]
    classes: list[str]
    steps: list[Rule]
    """The hyperplanes in order, and then the default label."""


class Input(Record):
    name: str
    kind: str
    date_format: str | None


class VersionInterface(Record):
    """What a caller needs of a version, and nothing that it learned from the training rows."""

    model: str
    version: int
    created_at: datetime
    aliases: list[str]
    features: list[Input]
    classes: list[str]


def get_interface(session: Session, model: str, version: int) -> VersionInterface:
    definition = read_definition(session, model, version)
    return VersionInterface(
        model=model,
        version=version,
        created_at=_row(session, model, version).created_at,
        aliases=_aliases_using(session, model, version),
        features=[Input.model_validate(feature, from_attributes=True) for feature in definition.features],
        classes=definition.classes,
    )


def get_version(session: Session, model: str, version: int) -> Version:
    definition, about = read_definition(session, model, version), read_about(session, model, version)
    return Version(
        **dict(_summary(_row(session, model, version))),
        **dict(about.part(Provenance)),
        aliases=_aliases_using(session, model, version),
        features=definition.features,
        classes=definition.classes,
        steps=readable_steps(definition),
    )


def list_versions(session: Session, model: str, cursor: int | None, limit: int) -> Page[VersionSummary]:
    require_model(session, model)
    query = select(VersionRow).where(VersionRow.model == model)
    return newest_first(session, query, VersionRow.version, cursor, limit, _summary)


def read_definition(session: Session, model: str, version: int) -> DecisionList:
    row = _row(session, model, version)
    try:
        return parse_model(row.definition.encode(), row.about)
    except InvalidInput as error:
        raise Conflict(f"Version {version} of {model!r} cannot be loaded. {error}") from None


def read_about(session: Session, model: str, version: int) -> About:
    return About.model_validate(_row(session, model, version).about)


def insert_version(session: Session, model: str, definition: DecisionList, about: About) -> int:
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
    )
    session.add(row)
    session.flush()
    return row.version


def remove_version(session: Session, model: str, version: int) -> None:
    """Call after `begin_change`."""
    _row(session, model, version)
    if aliases := _aliases_using(session, model, version):
        raise Conflict(f"The alias {aliases[0]!r} uses version {version}. Move or delete the alias first.")
    session.execute(delete(VersionRow).where(VersionRow.model == model, VersionRow.version == version))


def surviving(session: Session, keys: Collection[tuple[str, int]]) -> set[tuple[str, int]]:
    """Those of the (model, version) pairs that are still stored."""
    pair = (VersionRow.model, VersionRow.version)
    return {(model, version) for model, version in session.execute(select(*pair).where(tuple_(*pair).in_(keys)))}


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


def _aliases_using(session: Session, model: str, version: int) -> list[str]:
    uses = (AliasRow.version == version) | (AliasRow.canary_version == version)
    return list(session.scalars(select(AliasRow.alias).where(AliasRow.model == model, uses).order_by(AliasRow.alias)))


def _summary(row: VersionRow) -> VersionSummary:
    return VersionSummary.model_validate(row, from_attributes=True)
