"""An edit's flagged rows, with their cells."""

from typing import IO, Any

from lunecut.api.tasks.datasets import page_json, page_records
from lunecut.settings import Settings
from lunecut.store import datasets, edits
from lunecut.store.database import shared_database
from lunecut.tables.parts import from_parts
from lunecut.tables.writing import csv_chunks

EVERY_ROW = range(2**31 - 1)


def write_page(settings: Settings, edit_id: str, rows: range, output: IO[bytes]) -> None:
    edit, source, parts, findings = _read(settings, edit_id, rows)
    records = page_records(source, parts, rows) if source else []
    skipped = rows.start - parts[0][0] if parts else 0
    items = [finding | {"values": values} for finding, values in zip(findings[skipped:], records, strict=False)]
    output.write(page_json(items, rows, edit.flagged if source else 0))


def write_csv(settings: Settings, edit_id: str, output: IO[bytes]) -> None:
    _, source, parts, findings = _read(settings, edit_id, EVERY_ROW)
    columns = {name: [finding[name] for finding in findings] for name in ("row", "label", "suggested", "score")}
    columns["votes"] = ["; ".join(f"{label}: {count}" for label, count in row["votes"].items()) for row in findings]
    columns["neighbors"] = [" ".join(str(neighbor["row"]) for neighbor in row["neighbors"]) for row in findings]
    if source and source.label == "label":  # the table's own column says the same
        del columns["label"]
    output.writelines(csv_chunks(from_parts(source, [data for _, data in parts]) if source else None, columns))


def _read(
    settings: Settings, edit_id: str, rows: range
) -> tuple[edits.Edit, datasets.Dataset | None, list[tuple[int, bytes]], list[dict[str, Any]]]:
    with shared_database(settings).reading() as session:
        edit = edits.get_edit(session, edit_id)
        source = datasets.get_dataset(session, edit.source_id) if edit.source_id else None
        stored = list(edits.read_flagged(session, edit_id, rows))
    return edit, source, [(first, data) for first, data, _ in stored], [row for *_, rows in stored for row in rows]
