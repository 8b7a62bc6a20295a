"""Reviews: people's rulings on a dataset's rows, made through any of its reports.

Rulings are only ever added, and each takes the review's next revision. So the review as it stood at any revision can
be read again, which is what applying it does.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple, cast

from sqlalchemy import Select, func, select, update
from sqlalchemy.orm import Session

from lunecut.errors import NotFound
from lunecut.store.paging import page_of
from lunecut.store.schema import DatasetRow, RulingRow
from lunecut.wire.edits import RowAction
from lunecut.wire.paging import Page
from lunecut.wire.reviews import MAX_COUNT, NewRuling, ReviewAction, StoredRuling


class Ruling(NamedTuple):
    """A ruling that holds, in the light form in which all of a review's are read."""

    action: ReviewAction
    label: str | None
    note: str


def lock_review(session: Session, dataset_id: str) -> int:
    """Its latest revision, which nobody else can raise until this transaction ends."""
    if not session.scalar(select(DatasetRow.id).where(DatasetRow.id == dataset_id).with_for_update(key_share=True)):
        raise NotFound("The dataset has just been deleted.")
    return latest_revision(session, dataset_id)


def latest_revision(session: Session, dataset_id: str) -> int:
    return session.scalar(select(func.max(RulingRow.revision)).where(RulingRow.dataset_id == dataset_id)) or 0


def read_undecided(session: Session, dataset_id: str) -> RowAction | None:
    return cast(RowAction | None, session.scalar(select(DatasetRow.undecided).where(DatasetRow.id == dataset_id)))


def set_undecided(session: Session, dataset_id: str, action: RowAction) -> None:
    session.execute(update(DatasetRow).where(DatasetRow.id == dataset_id).values(undecided=action))


def add_ruling(session: Session, dataset_id: str, edit_id: str, new: NewRuling) -> int:
    """Returns its revision. The caller holds the review's lock, and `new` has its row, id and label filled in."""
    revision = latest_revision(session, dataset_id) + 1
    holds = RulingRow.dataset_id == dataset_id, RulingRow.row == new.row, RulingRow.replaced_by.is_(None)
    session.execute(update(RulingRow).where(*holds).values(replaced_by=revision))
    said = new.model_dump(include={"row", "id", "action", "label", "note"})
    session.add(RulingRow(dataset_id=dataset_id, revision=revision, edit_id=edit_id, **said))
    return revision


def get_ruling(session: Session, dataset_id: str, revision: int) -> StoredRuling:
    return StoredRuling.model_validate(session.get_one(RulingRow, (dataset_id, revision)))


def list_rulings(
    session: Session, dataset_id: str, row: int | None, cursor: int | None, limit: int
) -> Page[StoredRuling]:
    query = select(RulingRow).where(RulingRow.dataset_id == dataset_id)
    query = query if row is None else query.where(RulingRow.row == row)
    return page_of(session, query, RulingRow.revision, cursor, limit, StoredRuling.model_validate)


def current_rulings(session: Session, dataset_id: str, revision: int = MAX_COUNT) -> dict[int, Ruling]:
    """For each row, the ruling that held at this revision."""
    query = _at(select(RulingRow.row, RulingRow.action, RulingRow.label, RulingRow.note), dataset_id, revision)
    return {row: Ruling._make(ruling) for row, *ruling in session.execute(query)}


def current_rulings_on(
    session: Session, dataset_id: str, revision: int, rows: Collection[int]
) -> dict[int, StoredRuling]:
    """The same in full, for a page of rows."""
    query = _at(select(RulingRow), dataset_id, revision).where(RulingRow.row.in_(rows))
    return {ruling.row: StoredRuling.model_validate(ruling) for ruling in session.scalars(query)}


def new_labels(session: Session, dataset_id: str) -> Counter[str]:
    """How many rows have been given each label."""
    query = _at(select(RulingRow.label), dataset_id, MAX_COUNT).where(RulingRow.action == "relabel")
    return Counter(session.scalars(query))


def _at(query: Select[*tuple[Any, ...]], dataset_id: str, revision: int) -> Select[*tuple[Any, ...]]:
    still_holds = RulingRow.replaced_by.is_(None) | (RulingRow.replaced_by > revision)
    return query.where(RulingRow.dataset_id == dataset_id, RulingRow.revision <= revision, still_holds)
