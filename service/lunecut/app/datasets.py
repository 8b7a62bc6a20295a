"""Read an upload into the store, and a stored dataset back out."""

import re
from contextlib import suppress
from hashlib import sha256
from itertools import count
from typing import IO

import pyarrow as pa
from pydantic_core import to_json
from sqlalchemy.orm import Session

from lunecut.core.options.reading import ReadOptions
from lunecut.core.settings import Settings
from lunecut.data.files import writing
from lunecut.data.files.description import TableDescription
from lunecut.data.files.parts import from_parts, to_parts
from lunecut.data.files.reader import read_table
from lunecut.errors import InvalidInput, NotFound
from lunecut.store import datasets
from lunecut.store.database import shared_database
from lunecut.store.idempotency import idempotency_of, once
from lunecut.wire.datasets import Dataset, RowCells, UploadQuery, name_of_file
from lunecut.wire.paging import Page


def upload(settings: Settings, file: IO[bytes], file_name: str | None, asked: UploadQuery, key: str | None) -> Dataset:
    database = shared_database(settings)
    with file:
        data = file.read()
    name = asked.name or name_of_file(file_name or "") or "dataset"
    file_digest = sha256(data).hexdigest()
    if asked.replaces:
        database.read(_require_same_file, asked.replaces, file_digest)
    like = database.read(datasets.get_dataset, asked.like).part(TableDescription) if asked.like else None
    table = read_table(data, asked.part(ReadOptions), settings, like)
    del data
    # Before the transaction, which on SQLite blocks other writers.
    digest, parts = table.digest(), list(to_parts(table))

    def store() -> str:
        free_name = _supersede(session, asked.replaces, asked.name) if asked.replaces else name
        return datasets.add_dataset(session, free_name, table.description, digest, parts, file_digest=file_digest)

    idempotency = idempotency_of(key, "upload", file_name, file_digest, asked)
    with database.writing() as session:
        return datasets.get_dataset(session, once(session, idempotency, store))


def _require_same_file(session: Session, dataset_id: str, file_digest: str) -> None:
    with suppress(NotFound):  # this may be a retry of the upload that replaced it
        earlier = datasets.get_dataset(session, dataset_id)
        if earlier.edits:
            raise InvalidInput.of("replaces", "That dataset comes from an edit, not from a file. Name an upload.")
        if earlier.file_digest not in (None, file_digest):
            cause = f"This is not the file that {earlier.name!r} was read from."
            raise InvalidInput(cause, "Send that file, or leave replaces out.", replaces=())


def _supersede(session: Session, dataset_id: str, name: str | None) -> str:
    """Delete the earlier reading if it is unused. Returns the new one's name, which differs if both are to exist."""
    earlier = datasets.lock_dataset(session, dataset_id)
    if earlier.file_digest and not datasets.is_used(session, dataset_id):  # without a digest, it may be another file
        datasets.delete_dataset(session, dataset_id)
        return name or earlier.name
    if name and name != earlier.name:
        return name
    stem = re.sub(r" \(reading \d+\)$", "", earlier.name)
    taken = datasets.names_from(session, stem)
    return next(free for number in count(2) if (free := f"{stem} (reading {number})") not in taken)


def write_page(settings: Settings, dataset_id: str, rows: range, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        dataset = datasets.get_dataset(session, dataset_id)
        parts = list(datasets.read_parts(session, dataset_id, rows))
    page = Page[RowCells].model_construct(items=_records(dataset, parts, rows), next=cursor_after(rows, dataset.rows))
    output.write(to_json(page))


def write_csv(settings: Settings, dataset_id: str, _: range, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        dataset = datasets.get_dataset(session, dataset_id)
        for first_row, data in datasets.read_parts(session, dataset_id):
            output.writelines(writing.csv_chunks(from_parts(dataset, [data]), header=first_row == 0))


def write_parquet(settings: Settings, dataset_id: str, _: range, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        dataset = datasets.get_dataset(session, dataset_id)
        numbers = {one.name for one in dataset.columns if one.kind == "numeric" and not (one.date_format or one.clock)}
        types = {name: pa.float64() if name in numbers else pa.string() for name in dataset.names()}
        tables = (from_parts(dataset, [data]) for _, data in datasets.read_parts(session, dataset_id))
        writing.write_parquet(types, (table.shown().values() for table in tables), output)


def _records(description: TableDescription, parts: list[tuple[int, bytes]], rows: range) -> list[RowCells]:
    """These rows' cells, from the parts that hold them."""
    if not parts:
        return []
    first = parts[0][0]
    return from_parts(description, [data for _, data in parts], range(rows.start - first, rows.stop - first)).records()


def cursor_after(rows: range, total: int) -> str | None:
    return str(rows.stop) if rows.stop < total else None
