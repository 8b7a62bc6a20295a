"""A table and its labels become findings: the one entry point of editing."""

import numpy as np

from lunecut.core.options.editing import EditOptions, RowRuling
from lunecut.core.progress import Progress
from lunecut.core.records import Integers
from lunecut.data.cells.columns import Columns
from lunecut.errors import InvalidInput
from lunecut.learning.editing.passes import FlaggedRows, Flags, flag_by_rule
from lunecut.learning.editing.report import (
    MAX_REPORTED_NEIGHBORS,
    NO_NEIGHBOR,
    NO_SUGGESTION,
    ClassCounts,
    EditSummary,
    Findings,
)
from lunecut.learning.evidence.evidence import Evidence

MAX_NAMED_CLASSES = 5


def edit_labels(
    columns: Columns,
    codes: Integers,
    classes: list[str],
    options: EditOptions,
    progress: Progress = lambda share: None,
    groups: Integers | None = None,
    evidence: Evidence | None = None,
) -> Findings:
    """Find the suspect labels, and say which rows stay. `codes` index `classes`; `progress` is told 0 to 1.

    `groups` numbers the rows that belong together, and is negative for a row that stands alone. `evidence` is
    that of these rows, if the caller has it.
    """
    if not len(codes) or not columns.by_name:
        raise InvalidInput("The table is empty. Editing needs at least one row and one feature column.")
    if len(columns) != len(codes):
        raise InvalidInput(f"There are {len(columns)} rows but {len(codes)} labels. Give one label for each row.")
    if options.decisions is not None:
        flags = _flag_by_rulings(options.decisions, codes, classes, options.keep_classes)
    else:
        flags = flag_by_rule(columns, codes, len(classes), options, progress, groups, evidence)

    rows = np.concatenate([flagged.rows for flagged in flags.passes])
    suggested = np.concatenate([flagged.suggested for flagged in flags.passes])
    found_in_pass = np.repeat(np.arange(len(flags.passes)) + 1, [len(flagged.rows) for flagged in flags.passes])
    edited = codes.astype(np.intp)
    edited[rows] = NO_SUGGESTION if options.action == "remove" and options.decisions is None else suggested
    kept = np.flatnonzero(edited != NO_SUGGESTION)
    counts = _class_counts(classes, codes, codes[rows], suggested[suggested != NO_SUGGESTION], edited[kept])
    summary = EditSummary(
        rows=len(codes),
        flagged=len(rows),
        removed=len(codes) - len(kept),
        relabeled=len(rows) - (len(codes) - len(kept)),
        noise_rate=len(rows) / len(codes) if flags.noise_rate is None else flags.noise_rate,
        classes=counts,
        passes=[len(flagged.rows) for flagged in flags.passes],
        spared_classes=[classes[code] for code in sorted(flags.spared)],
        max_neighbors=flags.max_neighbors,
        notes=_notes(flags, counts, options),
    )
    order = np.argsort(-flags.suspicion[rows], kind="stable")
    progress(1.0)
    return Findings(
        summary=summary,
        rows=rows[order],
        suggested=suggested[order],
        scores=flags.suspicion[rows[order]],
        votes=np.concatenate([flagged.votes for flagged in flags.passes])[order],
        neighbors=np.concatenate([flagged.neighbors for flagged in flags.passes])[order],
        found_in_pass=found_in_pass[order],
        kept=kept,
        labels=edited[kept],
        suspicion=flags.suspicion,
        likeliest=flags.likeliest,
    )


def _flag_by_rulings(rulings: list[RowRuling], codes: Integers, classes: list[str], keep_classes: bool) -> Flags:
    """The rows that the rulings change."""
    code_of = {None: NO_SUGGESTION} | {label: code for code, label in enumerate(classes)}
    edited = codes.astype(np.intp)
    for ruling in rulings:
        if ruling.row >= len(codes):
            raise InvalidInput(f"There is no row {ruling.row}. Rows count from 0 to {len(codes) - 1}.")
        if ruling.label not in code_of:
            raise InvalidInput(f"Row {ruling.row}: {ruling.label!r} is not a class. Use a label from the table.")
        edited[ruling.row] = code_of[ruling.label]
    spared: set[int] = set()
    # Giving a class its rows back can empty another that lived on them.
    while keep_classes and len(emptied := np.setdiff1d(codes, edited)):
        spared.update(emptied.tolist())
        edited = np.where(np.isin(codes, emptied), codes, edited)
    if (edited == NO_SUGGESTION).all():
        raise InvalidInput("The decisions remove every row. Leave at least one.")
    rows = np.flatnonzero(edited != codes)
    votes = np.zeros((len(rows), len(classes)), np.int32)
    flagged = FlaggedRows(rows, edited[rows], votes, np.full((len(rows), MAX_REPORTED_NEIGHBORS), NO_NEIGHBOR))
    return Flags((edited != codes).astype(np.float64), edited, [flagged], spared)


def _class_counts(classes: list[str], *groups: Integers) -> list[ClassCounts]:
    tallies = np.column_stack([np.bincount(codes, minlength=len(classes)) for codes in groups]).tolist()
    return [
        ClassCounts(label=label, rows=rows, flagged=flagged, suggested=suggested, kept=kept)
        for label, (rows, flagged, suggested, kept) in zip(classes, tallies, strict=True)
    ]


def _notes(flags: Flags, counts: list[ClassCounts], options: EditOptions) -> list[str]:
    notes = []
    if sum(count.rows > 0 for count in counts) == 1 and options.decisions is None:
        notes.append("The table has one class, so no label can be outvoted.")
    if flags.spared:
        names = _named([counts[code].label for code in sorted(flags.spared)])
        remedy = "" if options.decisions is None else " Set keep_classes to false to let a class go."
        notes.append(f"No class may vanish, so suspect rows of {names} stay.{remedy}")
    if thinned := [count.label for count in counts if 0 < count.kept < count.rows / 2]:
        notes.append(f"The edit takes more than half of {_named(thinned)}. Read those rows before you train.")
    if flags.max_neighbors is not None:
        notes.append(f"The neighbourhood was bounded: edges were sought among the {flags.max_neighbors} nearest rows.")
    return notes + flags.notes


def _named(labels: list[str]) -> str:
    names = ", ".join(map(repr, labels[:MAX_NAMED_CLASSES]))
    more = f" and {len(labels) - MAX_NAMED_CLASSES} more" if len(labels) > MAX_NAMED_CLASSES else ""
    return f"{'class' if len(labels) == 1 else 'classes'} {names}{more}"
