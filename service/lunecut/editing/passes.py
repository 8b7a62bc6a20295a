"""A rule, applied once or again and again."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lunecut.editing.auto import judge_by_evidence
from lunecut.editing.cells import blocks
from lunecut.editing.electorate import Verdict
from lunecut.editing.flags import Batch, Flags
from lunecut.editing.report import NO_NEIGHBOR
from lunecut.editing.vote import judge_by_vote
from lunecut.editing.witnesses import opposing_rows
from lunecut.options.editing import EditOptions
from lunecut.records import Floats, Integers


def flag_by_rule(
    points: Floats, codes: Integers, class_count: int, options: EditOptions, progress: Callable[[float], None]
) -> Flags:
    """Apply the rule, take out all that it marks at once, and repeat on what is left."""

    def advance(done: int, share: float) -> None:
        progress(1 - 0.5 ** (done + share) if options.passes == "stable" else (done + share) / options.passes)

    judge = judge_by_evidence if options.rule == "auto" else judge_by_vote
    code_of_rank = _ranked_classes(points, codes)
    rank_of_code = np.zeros(class_count, np.intp)
    rank_of_code[code_of_rank] = np.arange(len(code_of_rank))
    flags, left = Flags(np.zeros(len(codes))), np.arange(len(codes))
    while (done := len(flags.batches)) != options.passes:
        verdict = judge(points[left] if done else points, rank_of_code[codes[left]], options, partial(advance, done))
        cells, cell_of_row = verdict.electorate.cells, verdict.electorate.cell_of_row
        is_emptied = np.bincount(cells.classes[~verdict.marked], minlength=cells.class_count) == 0
        marked = verdict.marked & ~is_emptied[cells.classes]
        flags.spared.update(code_of_rank[is_emptied].tolist())
        flags.suspicion[left] = verdict.scores[cell_of_row]
        flags.batches.append(_explain(verdict, np.flatnonzero(marked), left, code_of_rank, class_count))
        if not done:
            flags.max_neighbors, flags.notes = verdict.max_neighbors, verdict.notes
            flags.noise_rate = (
                float(np.average(verdict.scores, weights=cells.sizes)) if options.rule == "auto" else None
            )
        if not marked.any():
            break
        left = left[~marked[cell_of_row]]
    return flags


def _ranked_classes(points: Floats, codes: Integers) -> Integers:
    """The classes that occur, largest first and then by where they lie, so that their names decide nothing."""
    sizes = np.bincount(codes)
    order = np.argsort(codes, kind="stable")
    occur = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[occur]
    corners = [end.reduceat(column[order], starts) for column in points.T[:8] for end in (np.minimum, np.maximum)]
    return occur[np.lexsort([*corners, -sizes[occur]])]


def _explain(verdict: Verdict, marked: Integers, left: Integers, code_of_rank: Integers, class_count: int) -> Batch:
    """The rows of the `marked` cells, in order of value. `left` maps the rows judged to those of the table."""
    electorate = verdict.electorate
    rows = np.flatnonzero(np.isin(electorate.cell_of_row, marked))
    rows = rows[np.argsort(electorate.cell_of_row[rows], kind="stable")]
    place = np.searchsorted(marked, electorate.cell_of_row[rows])
    votes = np.zeros((len(rows), class_count), np.int32)
    for block in blocks(np.arange(len(rows)), class_count + electorate.mean_degree):
        distinct, copies = np.unique(marked[place[block]], return_inverse=True)
        votes[block[:, None], code_of_rank] = electorate.tally(distinct)[0][copies]
    suggested = verdict.suggested[marked]
    neighbors = opposing_rows(electorate, marked, suggested)[place]
    neighbors = np.where(neighbors == NO_NEIGHBOR, NO_NEIGHBOR, left[neighbors])
    return Batch(left[rows], code_of_rank[suggested[place]], votes, neighbors)
