"""An edit: a dataset in, and a report and a cleaned dataset out. Applying a review is one too."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.reviews import rankings
from lunecut.app.reviews.review import Report
from lunecut.app.reviews.rulings import get_report
from lunecut.app.tables import load_table
from lunecut.core.options.editing import EditOptions, RowRuling
from lunecut.core.progress import Progress, between
from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.frames import as_labels
from lunecut.data.cells.spelling import Spellings
from lunecut.data.files.parts import to_parts
from lunecut.data.files.table import Table
from lunecut.errors import InvalidInput
from lunecut.learning.editing.edit import edit_labels
from lunecut.learning.editing.report import NO_NEIGHBOR, NO_SUGGESTION, Findings
from lunecut.model.metrics.scoring import groups_of
from lunecut.store import datasets, edits, jobs, reviews
from lunecut.store.database import Database
from lunecut.store.schema import new_id, now
from lunecut.wire.datasets import AppliedEdit, Dataset
from lunecut.wire.edits import AppliedReview, Edit, EditRequest, ReviewToApply
from lunecut.wire.jobs import EditResult, Job


class Plan(NamedTuple):
    options: EditOptions
    """What is done to the table."""
    replay: list[EditOptions]
    """How the same is done to a part of it, when a version is scored."""
    shown: EditOptions
    """What the new dataset's lineage says."""
    reviewed: int = 0


def run_edit(database: Database, job: Job, request: EditRequest | ReviewToApply, progress: Progress) -> None:
    with database.reading() as session:
        source = datasets.get_dataset(session, job.dataset_id)
        descent = datasets.read_edit_history(session, source)
        table = load_table(session, source.id)
        if isinstance(request, EditRequest):
            plan = _plan_edit(session, source, descent, table, request.part(EditOptions))
            review, stored_options = None, request.part(EditOptions)
        else:
            plan = _plan_review(session, source, descent, table, request)
            review, stored_options = AppliedReview(**dict(request), job_id=job.id), plan.options
    editing = between(progress, 0.05, 0.9)
    findings, labels = apply_edit(table.features(), table.labels(), groups_of(table), plan.options, editing)
    rows = _stored_rows(table, findings, ranks_all=plan.options.decisions is None)

    edit_id, flagged, made = new_id(), len(findings.rows), None
    if not (isinstance(request, EditRequest) and request.report_only):
        edited = table.edited(findings.kept, labels)
        applied = AppliedEdit(
            edit_id=edit_id,
            source_digest=source.digest,
            options=_without_rulings(plan.shown).model_copy(update={"confirmed": []}),
            flagged=flagged,
            reviewed=plan.reviewed,
        )
        replay = [*descent.replay, *(on_other_rows(options, descent.rows) for options in plan.replay)]
        descent = datasets.EditHistory(
            descent.origin_id, [*descent.edits, applied], replay, descent.rows[findings.kept]
        )
        name = source.name if source.edits else f"{source.name} (edited)"
        made = name, edited.description, edited.digest(), list(to_parts(edited)), descent
    with database.writing() as session:
        dataset_id = datasets.add_dataset(session, *made) if made else None
        edit = Edit(
            **dict(findings.summary),
            id=edit_id,
            source_id=source.id,
            dataset_id=dataset_id,
            options=_without_rulings(stored_options),
            review=review,
            created_at=now(),
        )
        edits.add_edit(session, edit, rows)
        result = EditResult(edit_id=edit_id, dataset_id=dataset_id, flagged=flagged)
        jobs.end_job(session, job.id, "succeeded", result)


def apply_edit(
    columns: Columns,
    labels: Categories,
    groups: Integers | None,
    options: EditOptions,
    progress: Progress,
) -> tuple[Findings, Categories]:
    """The findings, and the labels of the rows that are kept. A ruling may name a class that these rows lack."""
    classes, codes = as_labels(labels)
    named = {ruling.label for ruling in options.decisions or options.answers if ruling.label is not None}
    added = {label for label in named if Spellings(classes.tolist()).find(label) is None}
    findings = edit_labels(columns, codes, [*classes.tolist(), *sorted(added)], options, progress, groups)
    return findings, Categories(findings.labels, [counts.label for counts in findings.summary.classes])


def on_other_rows(options: EditOptions, places: Integers) -> EditOptions:
    """The same edit on another numbering of the rows. A row is dropped if its place is negative."""

    def moved(rulings: list[RowRuling]) -> list[RowRuling]:
        return [RowRuling(row=int(places[each.row]), label=each.label) for each in rulings if places[each.row] >= 0]

    if options.decisions is not None:
        return options.model_copy(update={"decisions": moved(options.decisions)})
    confirmed = places[np.array(options.confirmed, np.intp)]
    return options.model_copy(
        update={"confirmed": confirmed[confirmed >= 0].tolist(), "answers": moved(options.answers)}
    )


def _plan_edit(
    session: Session, source: Dataset, descent: datasets.EditHistory, table: Table, options: EditOptions
) -> Plan:
    places = _places(table)
    for row in (*options.confirmed, *(ruling.row for ruling in (*(options.decisions or []), *options.answers))):
        if row >= len(places) or places[row] < 0:
            raise InvalidInput(f"Row {row} is not in the dataset. It had no label, or was no row of data.")
    options = on_other_rows(options, places)
    if options.decisions is None:
        kept = [row for row, ruling in reviews.current_rulings(session, source.id).items() if ruling.action == "keep"]
        options = _sparing(options, places[kept].tolist(), descent)
    return Plan(options, [options], options)


def _plan_review(
    session: Session, source: Dataset, descent: datasets.EditHistory, table: Table, asked: ReviewToApply
) -> Plan:
    """The rule saw every row, so a replay runs it anew rather than copy what it flagged, taught by the same rulings."""
    report = Report(session, *get_report(session, asked.report_id), asked.revision)
    changes, ranking = report.changes(asked.undecided), report.ranking
    labels, places = table.labels(), _places(table)
    made = [RowRuling(row=int(places[ranking.rows[change.rank]]), label=change.label) for change in changes]
    ruled = [
        RowRuling(
            row=int(places[row]),
            label=labels.values[labels.codes[places[row]]] if ruling.action == "keep" else ruling.label,
        )
        for row, ruling in report.rulings.items()
        if ruling.action != "undecided"
    ]
    replay = [EditOptions(decisions=ruled, keep_classes=False)]
    if any(change.ruling is None for change in changes):
        rule = on_other_rows(report.edit.options, places).model_copy(
            update={"action": asked.undecided, "answers": ruled if report.line else []}
        )
        replay.insert(0, _sparing(rule, [ruling.row for ruling in ruled], descent))
    return Plan(EditOptions(decisions=made, keep_classes=False), replay, replay[0], len(ruled))


def _places(table: Table) -> Integers:
    """For each number that users know a row by, where that row is in the table, or -1."""
    numbers = table.row_numbers()
    places = np.full(numbers[-1] + 1, -1)
    places[numbers] = np.arange(len(table))
    return places


def _sparing(rule: EditOptions, rows: Collection[int], descent: datasets.EditHistory) -> EditOptions:
    """The rule, leaving alone these rows and those that someone gave their label in an earlier edit."""
    earlier = [each.row for edit in descent.replay for each in edit.decisions or [] if each.label is not None]
    inherited = np.flatnonzero(np.isin(descent.rows, earlier)).tolist()
    return rule.model_copy(update={"confirmed": sorted({*rule.confirmed, *rows, *inherited})})


def _without_rulings(options: EditOptions) -> EditOptions:
    return options.model_copy(update={"answers" if options.decisions is None else "decisions": []})


def _stored_rows(table: Table, findings: Findings, ranks_all: bool) -> edits.StoredRows:
    rest = np.argsort(-findings.suspicion, kind="stable") if ranks_all else findings.rows
    rest = rest[~np.isin(rest, findings.rows)]
    rows = np.concatenate([findings.rows, rest])
    likeliest, own = findings.likeliest[rest], as_labels(table.labels())[1][rest]
    codes = np.concatenate([findings.suggested, np.where(likeliest == own, NO_SUGGESTION, likeliest)])
    suggested = Categories(codes, [counts.label for counts in findings.summary.classes])
    ranked = table.take(rows)
    ranking = rankings.rank_table(
        ranked, len(findings.rows), table.row_numbers()[rows], suggested, findings.suspicion[rows]
    )
    ranking = replace(ranking, doubts=findings.doubts and findings.doubts.reordered(rows))
    parts = list(to_parts(ranked, rankings.PART_ROWS))
    return edits.StoredRows(ranking.to_bytes(), parts, _flagged_rows(findings, table))


def _flagged_rows(findings: Findings, table: Table) -> list[dict[str, Any]]:
    labels, numbers = table.labels(), table.row_numbers()
    classes = [counts.label for counts in findings.summary.classes]
    given = np.array(labels.values, object)[labels.codes]
    arrays = findings.rows, findings.suggested, findings.scores, findings.neighbors, findings.found_in_pass
    return [
        {
            "row": int(numbers[row]),
            "label": given[row],
            "suggested": None if suggested == NO_SUGGESTION else classes[suggested],
            "score": score,
            "votes": {classes[code]: int(votes[code]) for code in votes.nonzero()[0]},
            "neighbors": [
                {"row": int(numbers[other]), "label": given[other]} for other in neighbors if other != NO_NEIGHBOR
            ],
            "found_in_pass": found_in_pass,
        }
        for votes, row, suggested, score, neighbors, found_in_pass in zip(
            findings.votes, *(array.tolist() for array in arrays), strict=True
        )
    ]
