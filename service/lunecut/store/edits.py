"""Edit reports: a summary, and the flagged rows in parts."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from lunecut.editing.report import EditSummary
from lunecut.errors import NotFound
from lunecut.options.editing import EditOptions
from lunecut.records import Record
from lunecut.store.paging import Page, newest_first
from lunecut.store.schema import EditPartRow, EditRow


class Edit(EditSummary):
    id: str
    source_id: str | None
    """Null once that dataset is deleted, and the flagged rows with it."""
    dataset_id: str | None
    """The new dataset. Null once it is deleted."""
    options: EditOptions
    created_at: datetime


class Neighbor(Record):
    row: int
    label: str


class FlaggedRow(Record):
    row: int
    """Counting from 0 in the source dataset."""
    label: str
    suggested: str | None
    """Null for a row that the user removed."""
    score: float
    """From 0 to 1: how suspect the label is."""
    votes: dict[str, int]
    """The row's skeleton neighbours in each class."""
    neighbors: list[Neighbor]
    """Neighbours that outvoted it."""
    found_in_pass: int
    values: dict[str, float | str | None]


def add_edit(
    session: Session,
    edit_id: str,
    source_id: str,
    dataset_id: str,
    options: EditOptions,
    summary: EditSummary,
    parts: Iterable[tuple[int, int, bytes]],
    findings: list[dict[str, Any]],
) -> None:
    """`parts` hold the flagged rows' cells, and `findings` the other fields of each `FlaggedRow`."""
    stored = {"options": options.model_dump(mode="json"), "summary": summary.model_dump(mode="json")}
    session.execute(insert(EditRow), {"id": edit_id, "source_id": source_id, "dataset_id": dataset_id, **stored})
    for first, rows, data in parts:
        part = {"first_row": first, "rows": rows, "data": data, "findings": findings[first : first + rows]}
        session.execute(insert(EditPartRow), {"edit_id": edit_id, "source_id": source_id, **part})


def get_edit(session: Session, edit_id: str) -> Edit:
    if (row := session.get(EditRow, edit_id)) is None:
        raise NotFound(f"There is no edit {edit_id}.")
    return _describe(row)


def list_edits(session: Session, dataset_id: str | None, cursor: str | None, limit: int) -> Page[Edit]:
    query = select(EditRow).where(EditRow.source_id == dataset_id) if dataset_id else select(EditRow)
    return newest_first(session, query, EditRow.id, cursor, limit, _describe)


def read_flagged(session: Session, edit_id: str, rows: range) -> Iterator[tuple[int, bytes, list[Any]]]:
    """The first rank, the bytes and the findings of each part that holds any of these ranks."""
    part = EditPartRow
    query = select(part.first_row, part.data, part.findings).where(part.edit_id == edit_id).order_by(part.first_row)
    yield from session.execute(query.where(part.first_row < rows.stop, part.first_row + part.rows > rows.start))


def delete_edit(session: Session, edit_id: str) -> None:
    get_edit(session, edit_id)
    session.execute(delete(EditRow).where(EditRow.id == edit_id))


def _describe(row: EditRow) -> Edit:
    own = {name: getattr(row, name) for name in Edit.model_fields.keys() - EditSummary.model_fields.keys()}
    return Edit.model_validate(row.summary | own)
