"""Edit reports: a summary, and the ranked rows in parts that are opaque here."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from lunecut.errors import NotFound
from lunecut.learning.editing.report import EditSummary
from lunecut.store.paging import page_of
from lunecut.store.schema import EditPartRow, EditRankingRow, EditRow
from lunecut.wire.edits import Edit
from lunecut.wire.paging import Page


class StoredRows(NamedTuple):
    """A report's rows, flagged ones first."""

    ranking: bytes
    parts: Iterable[tuple[int, int, bytes]]
    """Their cells."""
    findings: list[dict[str, Any]]
    """For each flagged row: `row`, `label`, `suggested`, `score`, `votes`, `neighbors` and `found_in_pass`."""


def add_edit(session: Session, edit: Edit, rows: StoredRows) -> None:
    summary = edit.part(EditSummary).model_dump(mode="json")
    own = edit.model_dump(mode="json", exclude={"created_at", *summary})
    session.execute(insert(EditRow), {"summary": summary, "created_at": edit.created_at, **own})
    keys = {"edit_id": edit.id, "source_id": edit.source_id}
    session.execute(insert(EditRankingRow), {**keys, "data": rows.ranking})
    for first, count, data in rows.parts:
        part = {"first_row": first, "rows": count, "data": data, "findings": rows.findings[first : first + count]}
        session.execute(insert(EditPartRow), keys | part)


def get_edit(session: Session, edit_id: str) -> Edit:
    if (row := session.get(EditRow, edit_id)) is None:
        raise NotFound(f"There is no edit {edit_id}.")
    return _describe(row)


def list_edits(session: Session, dataset_id: str | None, cursor: str | None, limit: int) -> Page[Edit]:
    query = select(EditRow).where(EditRow.source_id == dataset_id) if dataset_id else select(EditRow)
    return page_of(session, query, EditRow.id, cursor, limit, _describe)


def applied_reviews(session: Session, dataset_id: str) -> list[Edit]:
    """The edits that applied this dataset's review and whose datasets still exist, newest first."""
    query = select(EditRow).where(EditRow.source_id == dataset_id, EditRow.dataset_id.is_not(None))
    return [_describe(row) for row in session.scalars(query.order_by(EditRow.id.desc())) if row.review]


def read_ranking(session: Session, edit_id: str) -> bytes | None:
    """None for an edit that 0.1.0 stored, whose parts hold the flagged rows alone."""
    return session.scalar(select(EditRankingRow.data).where(EditRankingRow.edit_id == edit_id))


def part_starts(session: Session, edit_id: str) -> list[int]:
    """The first rank in each part."""
    first = EditPartRow.first_row
    return list(session.scalars(select(first).where(EditPartRow.edit_id == edit_id).order_by(first)))


def read_parts(session: Session, edit_id: str, starts: Collection[int]) -> list[tuple[int, bytes, list[Any]]]:
    """The count of rows, the cells and the findings of each of these parts, in order."""
    part = EditPartRow
    query = select(part.rows, part.data, part.findings).where(part.edit_id == edit_id, part.first_row.in_(starts))
    return [(rows, data, findings) for rows, data, findings in session.execute(query.order_by(part.first_row))]


def read_findings(session: Session, edit_id: str) -> list[dict[str, Any]]:
    """Of every flagged row, most suspect first."""
    query = select(EditPartRow.findings).where(EditPartRow.edit_id == edit_id).order_by(EditPartRow.first_row)
    return [finding for findings in session.scalars(query) for finding in findings]


def delete_edit(session: Session, edit_id: str) -> None:
    get_edit(session, edit_id)
    session.execute(delete(EditRow).where(EditRow.id == edit_id))


def _describe(row: EditRow) -> Edit:
    own = {name: getattr(row, name) for name in Edit.model_fields.keys() - EditSummary.model_fields.keys()}
    return Edit.model_validate(row.summary | own)
