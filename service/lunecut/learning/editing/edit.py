"""A table and its labels become findings: the one entry point of editing."""

from dataclasses import replace

import numpy as np

from lunecut.core.options.editing import EditOptions, RowRuling
from lunecut.core.progress import Progress
from lunecut.core.records import Integers
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.spelling import Spellings, not_a_class
from lunecut.errors import InvalidInput
from lunecut.learning.editing.answers import Line
from lunecut.learning.editing.passes import FlaggedRows, Flags, flag_by_rule, require_row
from lunecut.learning.editing.report import NO_SUGGESTION, ClassCounts, EditSummary, Findings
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
    flags = flag_rows(columns, codes, classes, options, progress, groups, evidence)
    findings = findings_of(flags, codes, classes, options)
    progress(1.0)
    return findings


def flag_rows(
    columns: Columns,
    codes: Integers,
    classes: list[str],
    options: EditOptions,
    progress: Progress = lambda share: None,
    groups: Integers | None = None,
    evidence: Evidence | None = None,
) -> Flags:
    """The slow part of `edit_labels`, on which answers have no bearing."""
    if not len(codes) or not columns.by_name:
        raise InvalidInput("The table is empty. Editing needs at least one row and one feature column.")
    if len(columns) != len(codes):
        raise InvalidInput(f"There are {len(columns)} rows but {len(codes)} labels. Give one label for each row.")
    if options.decisions is not None:
        return _flag_by_rulings(options.decisions, codes, classes, options.keep_classes)
    return flag_by_rule(columns, codes, len(classes), options, progress, groups, evidence)


def line_of(flags: Flags, codes: Integers, classes: list[str], answers: list[RowRuling]) -> Line | None:
    """None if answers cannot move these flags."""
    rows, given = _ruled(answers, len(codes), classes)
    is_wrong = dict(zip(rows.tolist(), (given != codes[rows]).tolist(), strict=True))
    return Line(flags.doubts, is_wrong) if flags.doubts else None


def findings_of(flags: Flags, codes: Integers, classes: list[str], options: EditOptions) -> Findings:
    """The quick part of `edit_labels`."""
    answered, given = _ruled(options.answers, len(codes), classes)
    if options.answers:
        flags = _answered(flags, line_of(flags, codes, classes, options.answers), codes, answered, given)
    flagged = flags.flagged.take(np.argsort(-flags.suspicion[flags.flagged.rows], kind="stable"))
    rows, suggested = flagged.rows, flags.likeliest[flagged.rows]
    edited = codes.astype(np.intp)
    edited[rows] = NO_SUGGESTION if options.action == "remove" and options.decisions is None else suggested
    edited[answered] = given
    kept = np.flatnonzero(edited != NO_SUGGESTION)
    counts = _class_counts(classes, codes, codes[rows], suggested[suggested != NO_SUGGESTION], edited[kept])
    summary = EditSummary(
        rows=len(codes),
        flagged=len(rows),
        removed=len(codes) - len(kept),
        relabeled=len(rows) - (len(codes) - len(kept)),
        noise_rate=len(rows) / len(codes) if flags.noise_rate is None else flags.noise_rate,
        classes=counts,
        passes=np.bincount(flagged.found_in_pass - 1, minlength=flags.passes).tolist(),
        spared_classes=[classes[code] for code in sorted(flags.spared)],
        max_neighbors=flags.max_neighbors,
        notes=_notes(flags, counts, options),
    )
    return Findings(
        summary=summary,
        suggested=suggested,
        scores=flags.suspicion[rows],
        **flagged._asdict(),
        kept=kept,
        labels=edited[kept],
        suspicion=flags.suspicion,
        likeliest=flags.likeliest,
        doubts=None if options.answers else flags.doubts,
    )


def _ruled(rulings: list[RowRuling], row_count: int, classes: list[str]) -> tuple[Integers, Integers]:
    """The rows of these rulings, and the class codes that they are given, or NO_SUGGESTION for removal."""
    rows = np.array([ruling.row for ruling in rulings], np.intp)
    require_row(rows.max(initial=0), row_count)
    code_of: dict[str | None, int] = {None: NO_SUGGESTION}
    for ruling in rulings:
        if ruling.label is not None and ruling.label not in code_of:
            if (code := Spellings(classes).find(ruling.label)) is None:
                raise InvalidInput(f"Row {ruling.row}: {not_a_class(ruling.label, classes)}")
            code_of[ruling.label] = code
    return rows, np.array([code_of[ruling.label] for ruling in rulings], np.intp)


def _answered(flags: Flags, line: Line | None, codes: Integers, answered: Integers, given: Integers) -> Flags:
    """The flags after these answers. A row that the rule did not flag joins its last pass, without its neighbours."""
    by_rule = np.isin(np.arange(len(codes)), flags.flagged.rows)
    is_flagged = (line.flagged if line else by_rule).copy()
    suspicion, likeliest = (line.chances if line else flags.suspicion).copy(), flags.likeliest.copy()
    is_flagged[answered] = suspicion[answered] = given != codes[answered]
    likeliest[answered] = np.where(is_flagged[answered], given, likeliest[answered])
    added = FlaggedRows.unexplained(np.flatnonzero(is_flagged & ~by_rule), flags.passes, flags.flagged.votes.shape[1])
    flagged = flags.flagged.take(is_flagged[flags.flagged.rows]).join(added)
    noise_rate = line.estimate.share if line else None
    return replace(flags, suspicion=suspicion, likeliest=likeliest, flagged=flagged, noise_rate=noise_rate)


def _flag_by_rulings(rulings: list[RowRuling], codes: Integers, classes: list[str], keep_classes: bool) -> Flags:
    """The rows that the rulings change."""
    ruled, given = _ruled(rulings, len(codes), classes)
    edited = codes.astype(np.intp)
    edited[ruled] = given
    spared: set[int] = set()
    # Giving a class its rows back can empty another that lived on them.
    while keep_classes and len(emptied := np.setdiff1d(codes, edited)):
        spared.update(emptied.tolist())
        edited = np.where(np.isin(codes, emptied), codes, edited)
    if (edited == NO_SUGGESTION).all():
        raise InvalidInput("The decisions remove every row. Leave at least one.")
    flagged = FlaggedRows.unexplained(np.flatnonzero(edited != codes), 1, len(classes))
    return Flags((edited != codes).astype(np.float64), edited, flagged, 1, spared)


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
