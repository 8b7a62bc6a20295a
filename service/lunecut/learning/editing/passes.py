"""A rule, applied once or again and again."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lunecut.core.options.editing import EditOptions
from lunecut.core.options.reading import TableLimits
from lunecut.core.progress import Progress, between
from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.errors import InvalidInput, TooLarge
from lunecut.learning.editing.auto import judge_by_evidence
from lunecut.learning.editing.neighbors import Verdict
from lunecut.learning.editing.report import NO_NEIGHBOR, Doubts
from lunecut.learning.editing.space import editing_points, refuse_too_large
from lunecut.learning.editing.vote import judge_by_vote
from lunecut.learning.evidence.evidence import Evidence

MAX_CLASSES = TableLimits().max_classes


@dataclass(frozen=True)
class FlaggedRows:
    """The rows flagged in one pass. The arrays are those of `Findings`."""

    rows: Integers
    suggested: Integers
    votes: NDArray[np.int32]
    neighbors: Integers


@dataclass
class Flags:
    """What the passes of a rule, or the user's rulings, have found."""

    suspicion: Floats
    likeliest: Integers
    passes: list[FlaggedRows] = field(default_factory=list)
    spared: set[int] = field(default_factory=set)
    noise_rate: float | None = None
    max_neighbors: int | None = None
    notes: list[str] = field(default_factory=list)
    doubts: Doubts | None = None
    """None unless answers can move these flags."""


def flag_by_rule(
    columns: Columns,
    codes: Integers,
    class_count: int,
    options: EditOptions,
    progress: Progress,
    groups: Integers | None,
    evidence: Evidence | None,
) -> Flags:
    """Apply the rule, take out all that it marks at once, and repeat on what is left."""

    def advance(done: int, share: float) -> None:
        progress(1 - 0.5 ** (done + share) if options.passes == "stable" else (done + share) / options.passes)

    def judge(done: int) -> Verdict:
        own = points[left] if points is not None and done else points
        ranks, told = rank_of_code[codes[left]], partial(advance, done)
        if options.rule == "vote":
            assert own is not None
            return judge_by_vote(own, ranks, options, told)
        found = evidence
        if found is None or done:
            features, at = learn_features(columns), None if groups is None else groups[left]
            found = Evidence(
                features,
                raw_matrix(features, columns[left] if done else columns),
                ranks,
                at,
                progress=between(told, 0, 0.6),
            )
        return judge_by_evidence(found, ranks, own, options.max_neighbors, between(told, 0.6, 1))

    if options.rule == "auto" and (count := len(np.unique(codes))) > MAX_CLASSES:
        raise TooLarge(f"There are {count} classes, and auto takes {MAX_CLASSES}. Set rule to 'vote'.")
    refuse_too_large(len(columns), len(columns.by_name))
    points = editing_points(columns, options.scale) if options.rule == "vote" or not options.scale else None
    code_of_rank = (
        np.arange(class_count) if points is None or options.rule == "auto" else _ranked_classes(points, codes)
    )
    rank_of_code = np.zeros(class_count, np.intp)
    rank_of_code[code_of_rank] = np.arange(len(code_of_rank))
    require_row(max(options.confirmed, default=0), len(codes))
    is_confirmed = np.isin(np.arange(len(codes)), options.confirmed)
    flags, left = Flags(np.zeros(len(codes)), codes.astype(np.intp)), np.arange(len(codes))
    while (done := len(flags.passes)) != options.passes:
        verdict = judge(done)
        rows = verdict.neighbors.rows
        # A copy of a confirmed row is right too.
        is_open = np.bincount(rows.of_row, is_confirmed[left], len(rows)) == 0
        if not done and verdict.noise_rate:
            flags.doubts = _doubts(verdict, is_open)
        verdict = replace(verdict, marked=verdict.marked & is_open, scores=verdict.scores * is_open)
        is_spared = ~np.isin(rows.classes, rows.classes[~verdict.marked])
        marked = verdict.marked & ~is_spared
        flags.spared.update(code_of_rank[np.unique(rows.classes[is_spared])].tolist())
        flags.suspicion[left] = verdict.scores[rows.of_row]
        flags.likeliest[left] = code_of_rank[verdict.suggested[rows.of_row]]
        flags.passes.append(_explain(verdict, marked, left, code_of_rank, class_count))
        if not done:
            flags.max_neighbors, flags.noise_rate = verdict.max_neighbors, verdict.noise_rate
            flags.notes = verdict.notes
        if not marked.any():
            break
        left = left[~marked[rows.of_row]]
    if flags.doubts:
        flagged = np.concatenate([each.rows for each in flags.passes])
        # The rule also asks a row's neighbours, so its suspicion alone may lie on the wrong side of a half.
        chances = flags.suspicion.clip(max=0.4999)
        chances[flagged] = flags.suspicion[flagged].clip(0.5001)
        np.copyto(flags.doubts.chances, chances, where=flags.doubts.is_open)
    return flags


def require_row(row: int, rows: int) -> None:
    if not 0 <= row < rows:
        raise InvalidInput(f"There is no row {row}. Rows count from 0 to {rows - 1}.")


def _doubts(verdict: Verdict, is_open: Mask) -> Doubts:
    """Of the first pass. A confirmed row keeps its chance, so that it can teach."""
    neighbors, rows = verdict.neighbors, verdict.neighbors.rows
    opposition = np.zeros(len(rows), np.float32)
    for block in neighbors.blocks(np.arange(len(rows))):
        votes, own = neighbors.tally(block)
        opposition[block] = (votes.sum(axis=1) - own) / np.maximum(votes.sum(axis=1), 1)
    alike = neighbors.nearest(np.arange(len(rows)), rows.classes).astype(np.int32)[rows.of_row]
    alike[alike == np.arange(len(alike))[:, None]] = NO_NEIGHBOR
    chances, of_row = verdict.scores.astype(np.float32), rows.of_row
    pairs = rows.classes[of_row], verdict.suggested[of_row]
    return Doubts(chances[of_row], is_open[of_row], *pairs, opposition[of_row], alike)


def _ranked_classes(points: Floats, codes: Integers) -> Integers:
    """The classes that occur, largest first and then by where they lie, so that their names decide nothing."""
    sizes = np.bincount(codes)
    order = np.argsort(codes, kind="stable")
    occur = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[occur]
    corners = [end.reduceat(column[order], starts) for column in points.T[:8] for end in (np.minimum, np.maximum)]
    return occur[np.lexsort([*corners, -sizes[occur]])]


def _explain(verdict: Verdict, marked: Mask, left: Integers, code_of_rank: Integers, class_count: int) -> FlaggedRows:
    """The `marked` distinct rows as rows of the table, in order of value. `left` maps the rows judged to those."""
    neighbors, of_row, distinct = verdict.neighbors, verdict.neighbors.rows.of_row, np.flatnonzero(marked)
    votes = np.zeros((len(distinct), class_count), np.int32)
    for block in neighbors.blocks(np.arange(len(distinct))):
        votes[block[:, None], code_of_rank[: neighbors.rows.class_count]] = neighbors.tally(distinct[block])[0]
    opposing = neighbors.nearest(distinct, verdict.suggested[distinct])
    opposing = np.where(opposing == NO_NEIGHBOR, NO_NEIGHBOR, left[opposing])
    rows = np.flatnonzero(marked[of_row])
    rows = rows[np.argsort(of_row[rows], kind="stable")]
    place = np.searchsorted(distinct, of_row[rows])
    return FlaggedRows(left[rows], code_of_rank[verdict.suggested[of_row[rows]]], votes[place], opposing[place])
