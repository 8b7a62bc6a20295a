"""Flagged rows, as the passes of a rule or the user's decisions gather them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lunecut.editing.auto import judge_by_evidence
from lunecut.editing.electorate import Verdict, blocks
from lunecut.editing.report import MAX_REPORTED_NEIGHBORS, NO_NEIGHBOR, NO_SUGGESTION
from lunecut.editing.vote import judge_by_vote
from lunecut.editing.witnesses import opposing_rows
from lunecut.errors import InvalidInput
from lunecut.options.editing import Decision, EditOptions
from lunecut.records import Floats, Integers


@dataclass(frozen=True)
class Batch:
    """The rows flagged in one pass. The arrays are those of `Findings`."""

    rows: Integers
    suggested: Integers
    votes: NDArray[np.int32]
    neighbors: Integers


@dataclass
class Flags:
    suspicion: Floats
    noise_rate: float | None = None
    batches: list[Batch] = field(default_factory=list)
    spared: set[int] = field(default_factory=set)
    max_neighbors: int | None = None


def flag_by_rule(
    points: Floats, codes: Integers, classes: int, options: EditOptions, progress: Callable[[float], None]
) -> Flags:
    """Apply the rule, take out all that it marks at once, and repeat on what is left."""
    judge = judge_by_evidence if options.rule == "auto" else judge_by_vote
    flags = Flags(np.zeros(len(codes)))
    left = np.arange(len(codes))
    while len(flags.batches) != options.passes:
        verdict = judge(points[left] if flags.batches else points, codes[left], classes, options)
        cell_classes, cell_of_row = verdict.electorate.cell_classes, verdict.electorate.cell_of_row
        emptied = np.setdiff1d(cell_classes, cell_classes[~verdict.marked])
        marked = verdict.marked & ~np.isin(cell_classes, emptied)
        flags.spared.update(emptied.tolist())
        flags.suspicion[left] = verdict.scores[cell_of_row]
        flags.max_neighbors = flags.max_neighbors or verdict.max_neighbors
        if options.rule == "auto" and not flags.batches:
            flags.noise_rate = float(np.average(verdict.scores, weights=verdict.electorate.cell_sizes))
        flags.batches.append(_explain(verdict, np.flatnonzero(marked), left))
        left = left[~marked[cell_of_row]]
        done = len(flags.batches)
        progress(1 - 0.5**done if options.passes == "stable" else done / options.passes)
        if not marked.any():
            break
    return flags


def flag_by_decisions(decisions: list[Decision], codes: Integers, classes: list[str], keep_classes: bool) -> Flags:
    """The rows that the decisions change."""
    code_of = {None: NO_SUGGESTION} | {label: code for code, label in enumerate(classes)}
    outcome = codes.astype(np.intp)
    for decision in decisions:
        if decision.row >= len(codes):
            raise InvalidInput(f"There is no row {decision.row}. Rows count from 0 to {len(codes) - 1}.")
        if decision.label not in code_of:
            raise InvalidInput(f"Row {decision.row}: {decision.label!r} is not a class. Use a label from the table.")
        outcome[decision.row] = code_of[decision.label]
    spared: set[int] = set()
    # Giving a class its rows back can empty another that lived on them.
    while keep_classes and len(emptied := np.setdiff1d(codes, outcome)):
        spared.update(emptied.tolist())
        outcome = np.where(np.isin(codes, emptied), codes, outcome)
    rows = np.flatnonzero(outcome != codes)
    votes = np.zeros((len(rows), len(classes)), np.int32)
    batch = Batch(rows, outcome[rows], votes, np.full((len(rows), MAX_REPORTED_NEIGHBORS), NO_NEIGHBOR))
    return Flags((outcome != codes).astype(np.float64), batches=[batch], spared=spared)


def _explain(verdict: Verdict, cells: Integers, left: Integers) -> Batch:
    """The rows of the marked `cells`, in order of value. `left` maps the rows judged to those of the table."""
    electorate = verdict.electorate
    rows = np.flatnonzero(np.isin(electorate.cell_of_row, cells))
    rows = rows[np.argsort(electorate.cell_of_row[rows], kind="stable")]
    place = np.searchsorted(cells, electorate.cell_of_row[rows])
    votes = np.zeros((len(rows), electorate.counts.shape[1]), np.int32)
    for block in blocks(np.arange(len(rows)), votes.shape[1]):
        distinct, copies = np.unique(cells[place[block]], return_inverse=True)
        votes[block] = electorate.tally(distinct)[copies]
    neighbors = opposing_rows(electorate, cells, verdict.suggested[cells])[place]
    neighbors = np.where(neighbors == NO_NEIGHBOR, NO_NEIGHBOR, left[neighbors])
    return Batch(left[rows], verdict.suggested[cells][place], votes, neighbors)
