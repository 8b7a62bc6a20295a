"""Datasets: a description, and rows in parts that are opaque here."""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import delete, exists, insert, or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from lunecut.core.options.editing import EditOptions
from lunecut.core.records import Integers
from lunecut.data.files.description import TableDescription
from lunecut.errors import Conflict, NotFound
from lunecut.store.paging import page_of
from lunecut.store.schema import DatasetPartRow, DatasetRow, EditRow, JobInputRow, RulingRow, VersionRow
from lunecut.store.scope import unlimited
from lunecut.wire.datasets import AppliedEdit, Dataset
from lunecut.wire.paging import Page


class EditHistory(NamedTuple):
    """How an edited dataset follows from its upload."""

    origin_id: str | None
    edits: list[AppliedEdit]
    replay: list[EditOptions]
    """The edits in full, with rulings numbered by the upload's rows."""
    rows: Integers
    """Each row's place in the upload."""


def add_dataset(
    session: Session,
    name: str,
    description: TableDescription,
    digest: str,
    parts: Iterable[tuple[int, int, bytes]],
    history: EditHistory | None = None,
    file_digest: str | None = None,
) -> str:
    row = DatasetRow(name=name, digest=digest, description=description.model_dump(mode="json"))
    if file_digest:
        row.description |= {"file_digest": file_digest}
    if history:
        row.origin_id = history.origin_id
        row.edits = [edit.model_dump(mode="json") for edit in history.edits]
        row.replay = [options.model_dump(mode="json") for options in history.replay]
        row.origin_rows = zlib.compress(np.diff(history.rows, prepend=0).astype("<i4").tobytes(), 1)
    session.add(row)
    session.flush()
    for first_row, rows, data in parts:
        session.execute(
            insert(DatasetPartRow), {"dataset_id": row.id, "first_row": first_row, "rows": rows, "data": data}
        )
    return row.id


def get_dataset(session: Session, dataset_id: str) -> Dataset:
    return _describe(_row(session, dataset_id))


def find_dataset(session: Session, dataset_id: str | None, digest: str) -> Dataset | None:
    """That one, or else the earliest with the same cells."""
    query = select(DatasetRow).where(DatasetRow.digest == digest).order_by(DatasetRow.id != dataset_id, DatasetRow.id)
    row = session.scalar(query.limit(1))
    return _describe(row) if row else None


def find_all(session: Session, digests: Iterable[str]) -> list[Dataset]:
    """One for each, where there is one."""
    return [dataset for digest in digests if (dataset := find_dataset(session, None, digest))]


def list_datasets(session: Session, cursor: str | None, limit: int) -> Page[Dataset]:
    return page_of(session, select(DatasetRow), DatasetRow.id, cursor, limit, _describe)


def read_edit_history(session: Session, dataset: Dataset) -> EditHistory:
    row = _row(session, dataset.id)
    if row.origin_rows is None:
        return EditHistory(dataset.id, [], [], np.arange(dataset.rows))
    rows = np.frombuffer(zlib.decompress(row.origin_rows), "<i4").cumsum()
    return EditHistory(
        dataset.origin_id, dataset.edits, [EditOptions.model_validate(edit) for edit in row.replay], rows
    )


def read_parts(session: Session, dataset_id: str, rows: range | None = None) -> Iterator[tuple[int, bytes]]:
    """The first row and the bytes of each part, or of each that holds any of these rows."""
    part = DatasetPartRow
    query = select(part.first_row, part.data).where(part.dataset_id == dataset_id).order_by(part.first_row)
    if rows is not None:
        query = query.where(part.first_row < rows.stop, part.first_row + part.rows > rows.start)
    yield from session.execute(query.execution_options(yield_per=4))


def delete_dataset(session: Session, dataset_id: str) -> None:
    _row(session, dataset_id)
    job_id = session.scalar(select(JobInputRow.job_id).where(JobInputRow.dataset_id == dataset_id).limit(1))
    try:
        session.execute(delete(DatasetRow).where(DatasetRow.id == dataset_id))
    except IntegrityError:
        job = f"Job {job_id}" if job_id else "A job"
        raise Conflict(f"{job} needs this dataset. Wait for it to end, or cancel it.") from None


def lock_dataset(session: Session, dataset_id: str) -> Dataset:
    session.execute(select(DatasetRow.id).where(DatasetRow.id == dataset_id).with_for_update())
    return get_dataset(session, dataset_id)


def names_from(session: Session, start: str) -> set[str]:
    return set(session.scalars(select(DatasetRow.name).where(DatasetRow.name.startswith(start, autoescape=True))))


def is_used(session: Session, dataset_id: str) -> bool:
    users = EditRow.source_id, RulingRow.dataset_id, JobInputRow.dataset_id, DatasetRow.origin_id
    # A version names datasets at several depths of these records.
    records = (VersionRow.about[name].as_string() for name in ("lineage", "derived_from"))
    uses = [*(user == dataset_id for user in users), *(record.contains(dataset_id) for record in records)]
    with unlimited(session):
        return bool(session.scalar(select(or_(*(exists().where(use) for use in uses)))))


def _row(session: Session, dataset_id: str) -> DatasetRow:
    if (row := session.get(DatasetRow, dataset_id)) is None:
        raise NotFound(f"There is no dataset {dataset_id}.")
    return row


def _describe(row: DatasetRow) -> Dataset:
    own = {name: getattr(row, name) for name in ("id", "name", "digest", "author", "created_at", "origin_id", "edits")}
    return Dataset.model_validate(row.description | own)
