"""A report's rows and their review: pages, downloads and decisions."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

import numpy as np
from pydantic_core import to_json
from sqlalchemy.orm import Session

from lunecut.app.datasets import cursor_after
from lunecut.app.reviews.rankings import RankedRows, load_ranking, read_ranked
from lunecut.core.records import Integers, Mask
from lunecut.core.settings import Settings
from lunecut.data.cells.spelling import plain_spelling
from lunecut.data.files import arrays
from lunecut.data.files.names import numbered, quoted, tidy
from lunecut.data.files.writing import csv_chunks
from lunecut.errors import InvalidInput, NotFound, listed
from lunecut.store import datasets, edits, reviews
from lunecut.store.database import shared_database
from lunecut.store.idempotency import Idempotency, once
from lunecut.store.reviews import CurrentDecision
from lunecut.wire.datasets import Dataset
from lunecut.wire.edits import Edit, RowAction
from lunecut.wire.paging import Page
from lunecut.wire.reviews import (
    MAX_COUNT,
    ChangedRow,
    ChangesQuery,
    NewDecision,
    RankedPage,
    RankedRow,
    Review,
    RowsQuery,
    StoredDecision,
)

KEPT_RANKINGS = 4  # a report never changes, and a reviewer asks for the same one many times
NOT_FLAGGED: dict[str, Any] = {"votes": {}, "neighbors": [], "found_in_pass": None}
NO_DECISION = CurrentDecision("undecided", None, "")

_rankings: dict[str, RankedRows] = {}


class Report:
    """An edit whose dataset still exists, within one transaction."""

    def __init__(self, session: Session, edit: Edit, source_id: str) -> None:
        self.session, self.edit, self.source = session, edit, datasets.get_dataset(session, source_id)
        ranking = _rankings.pop(edit.id) if edit.id in _rankings else load_ranking(session, edit.id, self.source)
        self.ranking = _rankings[edit.id] = ranking
        if len(_rankings) > KEPT_RANKINGS:
            del _rankings[next(iter(_rankings))]
        # An edit that carried out decisions is a record, which later ones do not change.
        self.is_record = edit.options.decisions is not None
        self.revision = edit.review.revision if edit.review else 0 if self.is_record else MAX_COUNT

    @cached_property
    def decisions(self) -> dict[int, CurrentDecision]:
        return reviews.current_decisions(self.session, self.source.id, self.revision)

    def decided(self, actions: Collection[str] = ("keep", "remove", "relabel")) -> Mask:
        return self.ranking.has_row([row for row, decision in self.decisions.items() if decision.action in actions])

    def select(self, query: RowsQuery) -> tuple[Integers, Integers]:
        """The ranks that fit the query, in its order, and where each stands when no row is filtered out.

        That place is the cursor, so a page does not shift as rows before it are decided.
        """
        ranking, is_named = self.ranking, bool(query.id or query.row)
        fits = ranking.has_id(query.id) | ranking.has_row(query.row) if is_named else np.ones(len(ranking), bool)
        if query.scope == "flagged" or not (query.scope or is_named):
            fits[ranking.flagged :] = False
        for option, column in (("label", ranking.labels), ("suggested", ranking.suggested)):
            if (label := getattr(query, option)) is not None:
                if label not in column.values:
                    classes = listed(column.values, label)
                    raise InvalidInput.of(option, f"{quoted(label)} is not a class. The classes are {classes}.")
                fits &= column.codes == column.values.index(label)
        if query.decision == "undecided":
            fits &= ~self.decided()
        elif query.decision:
            fits &= self.decided() if query.decision == "decided" else self.decided([query.decision])
        order = ranking.order(query.sort)[:: -1 if query.reverse else 1]
        places = np.flatnonzero(fits[order])
        return order[places], places

    def changes(self, undecided: RowAction | None, wanted: slice) -> tuple[list[ChangedRow], int]:
        """Some of the changed rows, and the count of all."""
        if self.is_record and undecided:
            raise InvalidInput.of("undecided", "This edit has been carried out, so its changes are settled.")
        # In a record, the suggested label is the one that was given, and none stands for removal.
        changes = self.ranking.changes(
            self.decisions, "relabel" if self.is_record else undecided or self.edit.options.action
        )
        described = self.ranking.describe(np.array([change.rank for change in changes[wanted]], np.intp))
        return [
            ChangedRow(
                **{name: row[name] for name in ("id", "row", "label")},
                action="remove" if label is None else "relabel",
                new_label=label,
                by="decision" if decision or not self.revision else "rule",
                note=self.decisions.get(row["row"], NO_DECISION).note,
            )
            for row, (_, label, decision) in zip(described, changes[wanted], strict=True)
        ], len(changes)


def write_page(settings: Settings, edit_id: str, query: RowsQuery, output: IO[bytes]) -> None:
    page = RankedPage(items=[], next=None, total=0, before=0)
    with _opened(settings, edit_id) as report:
        if report:
            ranks, places = report.select(query)
            start = int(np.searchsorted(places, query.cursor))
            stop = start + query.limit
            following = str(places[stop - 1] + 1) if stop < len(ranks) else None
            page = RankedPage(items=_items(report, ranks[start:stop]), next=following, total=len(ranks), before=start)
    output.write(to_json(page))


def write_csv(settings: Settings, edit_id: str, query: RowsQuery, output: IO[bytes]) -> None:
    with _opened(settings, edit_id) as report:
        if report is None:
            output.write(b"row,label,suggested,score,votes,neighbors\n")
            return
        ranking, decisions, (ranks, _) = report.ranking, report.decisions, report.select(query)
        table, findings = read_ranked(report.session, edit_id, report.source, ranks)
    rows = ranking.rows[ranks]
    found = [findings.get(row, NOT_FLAGGED) for row in rows.tolist()]
    columns: dict[str, Any] = {
        "row": rows,
        "label": arrays.to_texts(ranking.labels[ranks]),
        "suggested": arrays.to_texts(ranking.suggested[ranks]),
        "score": ranking.scores[ranks],
        "votes": ["; ".join(f"{label}: {count}" for label, count in each["votes"].items()) for each in found],
        "neighbors": [" ".join(str(neighbor["row"]) for neighbor in each["neighbors"]) for each in found],
    }
    if report.source.label == "label":  # the table's own column says the same
        del columns["label"]
    if decisions:
        said = [decisions.get(row, NO_DECISION) for row in rows.tolist()]
        names = "decision", "new_label", "note"
        columns |= {name: [decision[place] for decision in said] for place, name in enumerate(names)}
    output.writelines(csv_chunks(table, columns))


def write_changes_page(settings: Settings, edit_id: str, query: ChangesQuery, output: IO[bytes]) -> None:
    rows = range(query.cursor, query.cursor + query.limit)
    with _opened(settings, edit_id) as report:
        items, total = report.changes(query.undecided, slice(rows.start, rows.stop)) if report else ([], 0)
    output.write(to_json(Page(items=items, next=cursor_after(rows, total))))


def write_changes_csv(settings: Settings, edit_id: str, query: ChangesQuery, output: IO[bytes]) -> None:
    """The id column has the user's own name for it."""
    with _opened(settings, edit_id) as report:
        items, _ = report.changes(query.undecided, slice(None)) if report else ([], 0)
    id_column = report.ranking.id_column if report else None
    fields = list(ChangedRow.model_fields)[0 if id_column else 1 :]
    names = numbered([id_column, *fields[1:]]) if id_column else fields
    columns = {name: [getattr(item, field) for item in items] for name, field in zip(names, fields, strict=True)}
    output.writelines(csv_chunks(None, columns))


def review(settings: Settings, edit_id: str) -> Review:
    with shared_database(settings).reading() as session:
        report = Report(session, *edits.get_report(session, edit_id))
        ranking, source, decisions = report.ranking, report.source, report.decisions.values()
        actions = Counter(decision.action for decision in decisions)
        return Review(
            revision=reviews.latest_revision(session, source.id),
            id_column=ranking.id_column,
            ranked=len(ranking),
            flagged=ranking.flagged,
            left=int(np.count_nonzero(~report.decided()[: ranking.flagged])),
            kept=actions["keep"],
            removed=actions["remove"],
            relabeled=actions["relabel"],
            new_classes=sorted({each.label for each in decisions if each.label is not None} - source.classes.keys()),
            applied=next(iter(edits.applied_reviews(session, source.id)), None),
        )


def decide(settings: Settings, edit_id: str, new: NewDecision, idempotency: Idempotency | None) -> StoredDecision:
    database = shared_database(settings)
    with database.reading() as session:
        report = Report(session, *edits.get_report(session, edit_id))
    [found], dataset_id = report.ranking.describe(_named_rank(report.ranking, new)), report.source.id
    label = new.label or found["suggested"] if new.action == "relabel" else None
    new = new.model_copy(update={"row": found["row"], "id": found["id"], "label": label})

    def work() -> str:
        if new.action == "relabel":
            _check_label(session, report.source, new, found["label"], settings.max_classes)
        return str(reviews.add_decision(session, dataset_id, edit_id, new))

    with database.writing() as session:
        return reviews.get_decision(session, dataset_id, int(once(session, idempotency, work)))


@contextmanager
def _opened(settings: Settings, edit_id: str) -> Iterator[Report | None]:
    """None if the dataset has been deleted."""
    with shared_database(settings).reading() as session:
        edit = edits.get_edit(session, edit_id)
        yield Report(session, edit, edit.source_id) if edit.source_id else None


def _items(report: Report, ranks: Integers) -> list[RankedRow]:
    session, rows = report.session, report.ranking.describe(ranks)
    table, findings = read_ranked(session, report.edit.id, report.source, ranks)
    decisions = reviews.current_decisions_on(session, report.source.id, report.revision, [each["row"] for each in rows])
    return [
        RankedRow(
            **each | findings.get(each["row"], NOT_FLAGGED),
            flagged=each["row"] in findings,
            decision=decisions.get(each["row"]),
            values=values,
        )
        for each, values in zip(rows, table.records(), strict=True)
    ]


def _named_rank(ranking: RankedRows, new: NewDecision) -> Integers:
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


def _check_label(session: Session, source: Dataset, new: NewDecision, own: str, max_classes: int) -> None:
    label = new.label
    if label is None or label == own:
        raise InvalidInput.of("label", f"Row {new.row} is labelled {quoted(own)}. Name another class, or keep it.")
    if label in source.classes or label in (classes := [*{**source.classes, **reviews.new_labels(session, source.id)}]):
        return
    if not label.strip() or tidy(label) != label:
        raise InvalidInput.of("label", f"{quoted(label)} has stray spaces or invisible characters.")
    if alike := [name for name in classes if plain_spelling(name) == plain_spelling(label)]:
        raise InvalidInput.of("label", f"{quoted(label)} is only another spelling of the class {quoted(alike[0])}.")
    if not new.new_class:
        cause = f"{quoted(label)} is not a class. The classes are {listed(classes, label)}."
        raise InvalidInput(cause, "Set new_class to true to add it.", new_class=["true"])
    if len(classes) >= max_classes:
        raise InvalidInput.of("label", f"A dataset may have {max_classes:,} classes, and this one has as many.")
