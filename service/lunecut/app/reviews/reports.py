"""What a helper process is asked of a report: pages, downloads, the state of its review, and to take a ruling."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from pydantic_core import to_json

from lunecut.app.datasets import cursor_after
from lunecut.app.reviews.rankings import RankedRows, read_ranked
from lunecut.app.reviews.review import Report
from lunecut.app.reviews.rulings import check_label, get_report, record_ruling, undecided_action
from lunecut.core.records import Integers
from lunecut.core.settings import Settings
from lunecut.data.files.names import numbered, quoted
from lunecut.data.files.writing import csv_chunks
from lunecut.errors import InvalidInput, NotFound
from lunecut.store import edits, reviews
from lunecut.store.database import shared_database
from lunecut.store.idempotency import Idempotency, once
from lunecut.store.reviews import Ruling
from lunecut.wire.paging import Page
from lunecut.wire.reviews import (
    ChangedRow,
    ChangesQuery,
    NewRuling,
    QuestionsQuery,
    RankedPage,
    RankedRow,
    Review,
    RowsQuery,
    StoredRuling,
)

NO_RULING = Ruling("undecided", None, "")
NOT_FLAGGED: dict[str, Any] = {"votes": {}, "neighbors": [], "found_in_pass": None}


def write_page(settings: Settings, edit_id: str, query: RowsQuery, output: IO[bytes]) -> None:
    page = RankedPage(items=[], next=None, total=0, before=0)
    with _opened(settings, edit_id) as report:
        if report:
            ranks, cursors = report.select(query)
            start = int(np.searchsorted(cursors, query.cursor))
            stop = start + query.limit
            following = str(cursors[stop - 1] + 1) if stop < len(ranks) else None
            page = RankedPage(items=_items(report, ranks[start:stop]), next=following, total=len(ranks), before=start)
    output.write(to_json(page))


def write_questions(settings: Settings, edit_id: str, query: QuestionsQuery, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        report = Report(session, *get_report(session, edit_id))
        items = _items(report, report.questions(query.limit))
    output.write(to_json(RankedPage(items=items, next=None, total=len(items), before=0)))


def write_csv(settings: Settings, edit_id: str, query: RowsQuery, output: IO[bytes]) -> None:
    with _opened(settings, edit_id) as report:
        if report is None:
            output.write(b"row,label,suggested,score,votes,neighbors\n")
            return
        ranking, rulings, (ranks, _) = report.ranking, report.rulings, report.select(query)
        table, findings = read_ranked(report.session, edit_id, report.source, ranks)
    rows = ranking.rows[ranks]
    found = [findings.get(row, NOT_FLAGGED) for row in rows.tolist()]
    columns: dict[str, Any] = {
        "row": rows,
        "label": ranking.labels[ranks].texts(),
        "suggested": ranking.suggested[ranks].texts(),
        "score": report.scores[ranks],
        "votes": ["; ".join(f"{label}: {count}" for label, count in each["votes"].items()) for each in found],
        "neighbors": [" ".join(str(neighbor["row"]) for neighbor in each["neighbors"]) for each in found],
    }
    if report.source.label == "label":  # the table's own column says the same
        del columns["label"]
    if rulings:
        said = [rulings.get(row, NO_RULING) for row in rows.tolist()]
        names = "decision", "new_label", "note"
        columns |= {name: [ruling[place] for ruling in said] for place, name in enumerate(names)}
    output.writelines(csv_chunks(table, columns))


def write_changes_page(settings: Settings, edit_id: str, query: ChangesQuery, output: IO[bytes]) -> None:
    rows = range(query.cursor, query.cursor + query.limit)
    with _opened(settings, edit_id) as report:
        items, total = _changed_rows(report, query, slice(rows.start, rows.stop)) if report else ([], 0)
    output.write(to_json(Page(items=items, next=cursor_after(rows, total))))


def write_changes_csv(settings: Settings, edit_id: str, query: ChangesQuery, output: IO[bytes]) -> None:
    """The id column has the user's own name for it."""
    with _opened(settings, edit_id) as report:
        items, _ = _changed_rows(report, query, slice(None)) if report else ([], 0)
    id_column = report.ranking.id_column if report else None
    fields = list(ChangedRow.model_fields)[0 if id_column else 1 :]
    names = numbered([id_column, *fields[1:]]) if id_column else fields
    columns = {name: [getattr(item, field) for item in items] for name, field in zip(names, fields, strict=True)}
    output.writelines(csv_chunks(None, columns))


def review(settings: Settings, edit_id: str) -> Review:
    with shared_database(settings).reading() as session:
        report = Report(session, *get_report(session, edit_id))
        ranking, source, rulings = report.ranking, report.source, report.rulings.values()
        actions = Counter(ruling.action for ruling in rulings)
        return Review(
            revision=report.revision,
            id_column=ranking.id_column,
            ranked=len(ranking),
            flagged=int(report.flagged.sum()),
            left=int(np.count_nonzero(report.flagged & ~report.ruled())),
            undecided=undecided_action(session, report.edit),
            estimate=report.line.estimate if report.line else None,
            kept=actions["keep"],
            removed=actions["remove"],
            relabeled=actions["relabel"],
            new_classes=sorted({each.label for each in rulings if each.label is not None} - source.classes.keys()),
            applied=next(iter(edits.applied_reviews(session, source.id)), None),
        )


def rule_on_row(settings: Settings, edit_id: str, new: NewRuling, idempotency: Idempotency | None) -> StoredRuling:
    database = shared_database(settings)
    with database.reading() as session:
        report = Report(session, *get_report(session, edit_id))
    [found], dataset_id = report.ranking.describe(_named_rank(report.ranking, new)), report.source.id
    label = new.label or found["suggested"] if new.action == "relabel" else None
    new = new.model_copy(update={"row": found["row"], "id": found["id"], "label": label})

    def work() -> str:
        if new.action == "relabel":
            check_label(session, report.source, new, found["label"], settings.max_classes)
        return str(record_ruling(session, dataset_id, edit_id, new))

    with database.writing() as session:
        return reviews.get_ruling(session, dataset_id, int(once(session, idempotency, work)))


@contextmanager
def _opened(settings: Settings, edit_id: str) -> Iterator[Report | None]:
    """None if the dataset has been deleted."""
    with shared_database(settings).reading() as session:
        edit = edits.get_edit(session, edit_id)
        yield Report(session, edit, edit.source_id) if edit.source_id else None


def _items(report: Report, ranks: Integers) -> list[RankedRow]:
    session, rows = report.session, report.describe(ranks)
    table, findings = read_ranked(session, report.edit.id, report.source, ranks)
    rulings = reviews.current_rulings_on(session, report.source.id, report.revision, [each["row"] for each in rows])
    return [
        RankedRow(
            **findings.get(each["row"], NOT_FLAGGED) | each,
            decision=rulings.get(each["row"]),
            values=values,
        )
        for each, values in zip(rows, table.records(), strict=True)
    ]


def _changed_rows(report: Report, query: ChangesQuery, wanted: slice) -> tuple[list[ChangedRow], int]:
    """Some of them, and the count of all."""
    if report.is_record and query.undecided:
        raise InvalidInput.of("undecided", "This edit has been carried out, so its changes are settled.")
    # In a record, the suggested label is the one that was given, and none stands for removal.
    undecided = "relabel" if report.is_record else query.undecided or undecided_action(report.session, report.edit)
    changes = report.changes(undecided)
    described = report.ranking.describe(np.array([change.rank for change in changes[wanted]], np.intp))
    return [
        ChangedRow(
            **{name: row[name] for name in ("id", "row", "label")},
            action="remove" if label is None else "relabel",
            new_label=label,
            by="decision" if ruling or (report.is_record and not report.edit.review) else "rule",
            note=report.rulings.get(row["row"], NO_RULING).note,
        )
        for row, (_, label, ruling) in zip(described, changes[wanted], strict=True)
    ], len(changes)


def _named_rank(ranking: RankedRows, new: NewRuling) -> Integers:
    fits, names = np.ones(len(ranking), bool), ["row"]
    if new.row is not None:
        fits, names = ranking.has_row([new.row]), [f"row {new.row}"]
    if new.id is not None:
        if ranking.id_column is None:
            raise InvalidInput("The dataset has no id column. Name the row by its number, or upload it with id=.")
        fits &= ranking.has_id([str(new.id)])
        names.append(f"with the id {quoted(str(new.id))}")
    ranks = np.flatnonzero(fits)
    if not len(ranks):
        raise NotFound(f"This report has no {' '.join(names)}.")
    if len(ranks) > 1:
        raise InvalidInput(f"{len(ranks):,} rows have the id {quoted(str(new.id))}. Give the row's number too.")
    return ranks
