"""An edit: a dataset in, a cleaned dataset and a report out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lunecut.editing.edit import edit_labels
from lunecut.editing.report import NO_NEIGHBOR, NO_SUGGESTION, Findings
from lunecut.evaluation.scoring import groups_of
from lunecut.features.columns import Categories, Columns
from lunecut.features.frames import as_labels
from lunecut.jobs.progress import Progress
from lunecut.options.editing import Decision, EditOptions
from lunecut.records import Integers
from lunecut.store import datasets, edits, jobs
from lunecut.store.database import Database
from lunecut.store.schema import new_id
from lunecut.store.tables import load_table
from lunecut.tables.parts import to_parts


def run_edit(database: Database, job: jobs.Job, options: EditOptions, progress: Progress) -> None:
    with database.reading() as session:
        source = datasets.get_dataset(session, job.dataset_id)
        descent = datasets.read_descent(session, source)
        table = load_table(session, source.id)
    findings, labels = apply_edit(
        table.features(), table.labels(), groups_of(table), options, progress.between(0.05, 0.9)
    )
    edited = table.edited(findings.kept, labels)
    digest, parts = edited.digest(), list(to_parts(edited))
    flagged_parts, flagged = list(to_parts(table.take(findings.rows))), _flagged_rows(findings, table.labels())

    edit_id = new_id()
    brief = options if options.decisions is None else options.model_copy(update={"decisions": []})
    applied = datasets.AppliedEdit(edit_id=edit_id, source_digest=source.digest, options=brief, flagged=len(flagged))
    replay = [*descent.replay, renumbered(options, descent.rows)]
    descent = datasets.Descent(descent.origin_id, [*descent.edits, applied], replay, descent.rows[findings.kept])
    name = source.name if source.edits else f"{source.name} (edited)"
    with database.writing() as session:
        dataset_id = datasets.add_dataset(session, name, edited.description, digest, parts, descent)
        edits.add_edit(session, edit_id, source.id, dataset_id, brief, findings.summary, flagged_parts, flagged)
        result = jobs.EditResult(edit_id=edit_id, dataset_id=dataset_id, flagged=len(flagged))
        jobs.end_job(session, job.id, "succeeded", result)


def apply_edit(
    columns: Columns,
    labels: Categories,
    groups: Integers | None,
    options: EditOptions,
    progress: Callable[[float], None],
) -> tuple[Findings, Categories]:
    """The findings, and the labels of the rows that are kept."""
    classes, codes = as_labels(labels)
    findings = edit_labels(columns, codes, classes.tolist(), options, progress, groups)
    return findings, Categories(findings.labels, [counts.label for counts in findings.summary.classes])


def renumbered(options: EditOptions, places: Integers) -> EditOptions:
    """The same edit on another numbering of the rows. A decision is dropped if its row's place is negative."""
    if options.decisions is None:
        return options
    moved = ((int(places[decision.row]), decision.label) for decision in options.decisions)
    return options.model_copy(
        update={"decisions": [Decision(row=row, label=label) for row, label in moved if row >= 0]}
    )


def _flagged_rows(findings: Findings, labels: Categories) -> list[dict[str, Any]]:
    classes = [counts.label for counts in findings.summary.classes]
    given = np.array(labels.values, object)[labels.codes]
    arrays = findings.rows, findings.suggested, findings.scores, findings.neighbors, findings.found_in_pass
    return [
        {
            "row": row,
            "label": given[row],
            "suggested": None if suggested == NO_SUGGESTION else classes[suggested],
            "score": score,
            "votes": {classes[code]: int(votes[code]) for code in votes.nonzero()[0]},
            "neighbors": [{"row": other, "label": given[other]} for other in neighbors if other != NO_NEIGHBOR],
            "found_in_pass": found_in_pass,
        }
        for votes, row, suggested, score, neighbors, found_in_pass in zip(
            findings.votes, *(array.tolist() for array in arrays), strict=True
        )
    ]
