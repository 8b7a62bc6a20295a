"""A rule, applied once or again and again."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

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
from lunecut.learning.editing.report import MAX_REPORTED_NEIGHBORS, NO_NEIGHBOR, Doubts
from lunecut.learning.editing.space import editing_points, refuse_too_large
from lunecut.learning.editing.vote import judge_by_vote
from lunecut.learning.evidence.evidence import Evidence

MAX_CLASSES = TableLimits().max_classes


class FlaggedRows(NamedTuple):
    """The arrays are those of `Findings`."""

    rows: Integers
    found_in_pass: Integers
    votes: NDArray[np.int32]
    neighbors: Integers

    @classmethod
    def unexplained(cls, rows: Integers, found_in_pass: int, class_count: int) -> "FlaggedRows":
        votes = np.zeros((len(rows), class_count), np.int32)
        nobody = np.full((len(rows), MAX_REPORTED_NEIGHBORS), NO_NEIGHBOR)
        return cls(rows, np.full(len(rows), found_in_pass), votes, nobody)

    def take(self, places: Integers | Mask) -> "FlaggedRows":
        return FlaggedRows(self.rows[places], self.found_in_pass[places], self.votes[places], self.neighbors[places])

    def join(self, later: "FlaggedRows") -> "FlaggedRows":
        return FlaggedRows(*map(np.concatenate, zip(self, later, strict=True)))


@dataclass
class Flags:
    """What the passes of a rule, or the user's rulings, have found."""

    suspicion: Floats
    likeliest: Integers
    flagged: FlaggedRows
    passes: int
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
        told = partial(advance, done)
        if options.rule == "vote":
            assert own is not None
            return judge_by_vote(own, codes[left], options, told)
        found = evidence
        if found is None or done:
            features, at = learn_features(columns), None if groups is None else groups[left]
            raw = raw_matrix(features, columns[left] if done else columns)
            found = Evidence(features, raw, codes[left], at, progress=between(told, 0, 0.6))
        return judge_by_evidence(found, codes[left], own, options.max_neighbors, between(told, 0.6, 1))

    if options.rule == "auto" and (count := len(np.unique(codes))) > MAX_CLASSES:
        raise TooLarge(f"There are {count} classes, and auto takes {MAX_CLASSES}. Set rule to 'vote'.")
    refuse_too_large(len(columns), len(columns.by_name))
    points = editing_points(columns, options.scale) if options.rule == "vote" or not options.scale else None
    require_row(max(options.confirmed, default=0), len(codes))
    is_confirmed = np.isin(np.arange(len(codes)), options.confirmed)
    left = np.arange(len(codes))
    flags = Flags(np.zeros(len(codes)), codes.astype(np.intp), FlaggedRows.unexplained(left[:0], 0, class_count), 0)
    while (done := flags.passes) != options.passes:
        verdict = judge(done)
        rows = verdict.neighbors.rows
        # A copy of a confirmed row is right too.
        is_open = np.bincount(rows.of_row, is_confirmed[left], len(rows)) == 0
        if not done:
            flags.max_neighbors, flags.noise_rate = verdict.max_neighbors, verdict.noise_rate
            flags.notes, flags.doubts = verdict.notes, _doubts(verdict, is_open) if verdict.noise_rate else None
        is_spared = ~np.isin(rows.classes, rows.classes[~(verdict.marked & is_open)])
        marked = verdict.marked & is_open & ~is_spared
        flags.spared.update(rows.classes[is_spared].tolist())
        flags.suspicion[left] = (verdict.scores * is_open)[rows.of_row]
        flags.likeliest[left] = verdict.suggested[rows.of_row]
        flags.passes += 1
        flags.flagged = flags.flagged.join(_explain(verdict, marked, left, flags.passes, class_count))
        if not marked.any():
            break
        left = left[~marked[rows.of_row]]
    if flags.doubts:
        # The rule also asks a row's neighbours, so its suspicion alone may lie on the wrong side of a half.
        chances = flags.suspicion.clip(max=0.4999)
        chances[flags.flagged.rows] = flags.suspicion[flags.flagged.rows].clip(0.5001)
        np.copyto(flags.doubts.chances, chances, where=flags.doubts.is_open)
    return flags


def require_row(row: int, rows: int) -> None:
    if not 0 <= row < rows:
        raise InvalidInput(f"There is no row {row}. Rows count from 0 to {rows - 1}.")


def _doubts(verdict: Verdict, is_open: Mask) -> Doubts:
    """Of the first pass. A confirmed row keeps its chance, so that it can teach."""
    neighbors, rows = verdict.neighbors, verdict.neighbors.rows
    alike = neighbors.nearest(np.arange(len(rows)), rows.classes).astype(np.int32)[rows.of_row]
    alike[alike == np.arange(len(alike))[:, None]] = NO_NEIGHBOR
    chances, of_row = verdict.scores.astype(np.float32), rows.of_row
    pairs = rows.classes[of_row], verdict.suggested[of_row]
    return Doubts(chances[of_row], is_open[of_row], *pairs, neighbors.opposition[of_row].astype(np.float32), alike)


def _explain(verdict: Verdict, marked: Mask, left: Integers, found_in_pass: int, class_count: int) -> FlaggedRows:
    """The `marked` distinct rows as rows of the table, in order of value. `left` maps the rows judged to those."""
    neighbors, of_row, distinct = verdict.neighbors, verdict.neighbors.rows.of_row, np.flatnonzero(marked)
    votes = np.zeros((len(distinct), class_count), np.int32)
    for block in neighbors.blocks(np.arange(len(distinct))):
        votes[block, : neighbors.rows.class_count] = neighbors.tally(distinct[block])[0]
    opposing = neighbors.nearest(distinct, verdict.suggested[distinct])
    opposing = np.where(opposing == NO_NEIGHBOR, NO_NEIGHBOR, left[opposing])
    rows = np.flatnonzero(marked[of_row])
    rows = rows[np.argsort(of_row[rows], kind="stable")]
    place = np.searchsorted(distinct, of_row[rows])
    return FlaggedRows(left[rows], np.full(len(rows), found_in_pass), votes[place], opposing[place])
