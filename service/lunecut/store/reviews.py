"""Reviews: people's decisions on a dataset's rows, made through any of its reports.

Decisions are only ever added, and each takes the review's next revision. So the review as it stood at any revision can
be read again, which is what applying it does.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from lunecut.errors import Conflict, NotFound
from lunecut.store.paging import page_of
from lunecut.store.schema import DatasetRow, DecisionRow
from lunecut.wire.paging import Page
from lunecut.wire.reviews import MAX_COUNT, NewDecision, ReviewAction, StoredDecision


class CurrentDecision(NamedTuple):
    """A decision that holds, in the light form in which all of a review's are read."""

    action: ReviewAction
    label: str | None
    note: str


def lock_review(session: Session, dataset_id: str) -> int:
    """Its latest revision, which nobody else can raise until this transaction ends."""
    if not session.scalar(select(DatasetRow.id).where(DatasetRow.id == dataset_id).with_for_update(key_share=True)):
        raise NotFound("The dataset has just been deleted.")
    return latest_revision(session, dataset_id)


def latest_revision(session: Session, dataset_id: str) -> int:
    return session.scalar(select(func.max(DecisionRow.revision)).where(DecisionRow.dataset_id == dataset_id)) or 0


def add_decision(session: Session, dataset_id: str, edit_id: str, new: NewDecision) -> int:
    """Returns its revision. `new` has its row, id and label filled in."""
    revision = lock_review(session, dataset_id) + 1
    earlier = session.scalar(_at(select(DecisionRow), dataset_id, revision).where(DecisionRow.row == new.row))
    if earlier is not None:
        if (earlier.action, earlier.label, earlier.note) == (new.action, new.label, new.note):
            return int(earlier.revision)
        if new.replaces != earlier.revision and (earlier.action != "undecided" or earlier.note):
            done = {"keep": "kept", "remove": "removed", "relabel": "relabelled"}.get(earlier.action, "annotated")
            raise Conflict(
                f"Row {new.row} has been {done} meanwhile.",
                f"Read that decision, and set replaces to {earlier.revision} to overrule it.",
                replaces=[str(earlier.revision)],
            ).coded("already_decided")
        earlier.replaced_by = revision
    said = new.model_dump(include={"row", "id", "action", "label", "note"})
    session.add(DecisionRow(dataset_id=dataset_id, revision=revision, edit_id=edit_id, **said))
    return revision


def get_decision(session: Session, dataset_id: str, revision: int) -> StoredDecision:
    return _describe(session.get_one(DecisionRow, (dataset_id, revision)))


def list_decisions(
    session: Session, dataset_id: str, row: int | None, cursor: int | None, limit: int
) -> Page[StoredDecision]:
    query = select(DecisionRow).where(DecisionRow.dataset_id == dataset_id)
    query = query if row is None else query.where(DecisionRow.row == row)
    return page_of(session, query, DecisionRow.revision, cursor, limit, _describe)


def current_decisions(session: Session, dataset_id: str, revision: int = MAX_COUNT) -> dict[int, CurrentDecision]:
    """For each row, the decision that held at this revision."""
    query = _at(select(DecisionRow.row, DecisionRow.action, DecisionRow.label, DecisionRow.note), dataset_id, revision)
    return {row: CurrentDecision._make(decision) for row, *decision in session.execute(query)}


def current_decisions_on(
    session: Session, dataset_id: str, revision: int, rows: Collection[int]
) -> dict[int, StoredDecision]:
    """The same in full, for a page of rows."""
    query = _at(select(DecisionRow), dataset_id, revision).where(DecisionRow.row.in_(rows))
    return {decision.row: _describe(decision) for decision in session.scalars(query)}


def new_labels(session: Session, dataset_id: str) -> Counter[str]:
    """How many rows have been given each label."""
    query = _at(select(DecisionRow.label), dataset_id, MAX_COUNT).where(DecisionRow.action == "relabel")
    return Counter(session.scalars(query))


def _at(query: Select[*tuple[Any, ...]], dataset_id: str, revision: int) -> Select[*tuple[Any, ...]]:
    still_holds = DecisionRow.replaced_by.is_(None) | (DecisionRow.replaced_by > revision)
    return query.where(DecisionRow.dataset_id == dataset_id, DecisionRow.revision <= revision, still_holds)


def _describe(row: DecisionRow) -> StoredDecision:
    return StoredDecision.model_validate(row, from_attributes=True)
