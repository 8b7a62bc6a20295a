"""A rule, applied once or again and again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lunecut.editing.auto import judge_by_evidence
from lunecut.editing.cells import blocks
from lunecut.editing.electorate import Verdict
from lunecut.editing.flags import Batch, Flags
from lunecut.editing.report import NO_NEIGHBOR
from lunecut.editing.space import editing_points, refuse_too_large
from lunecut.editing.vote import judge_by_vote
from lunecut.editing.witnesses import opposing_rows
from lunecut.errors import InvalidInput, TooLarge
from lunecut.evidence.gathering import Evidence
from lunecut.features.columns import Columns
from lunecut.features.schema import learn_features, raw_matrix
from lunecut.options.editing import EditOptions
from lunecut.options.reading import TableLimits
from lunecut.records import Floats, Integers

MAX_CLASSES = TableLimits().max_classes


def flag_by_rule(
    columns: Columns,
    codes: Integers,
    class_count: int,
    options: EditOptions,
    progress: Callable[[float], None],
    groups: Integers | None,
    evidence: Evidence | None,
) -> Flags:
    """Apply the rule, take out all that it marks at once, and repeat on what is left."""

    def advance(done: int, share: float) -> None:
        progress(1 - 0.5 ** (done + share) if options.passes == "stable" else (done + share) / options.passes)

    def judge(done: int) -> Verdict:
        own, ranks, told = (
            points if points is None or not done else points[left],
            rank_of_code[codes[left]],
            partial(advance, done),
        )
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
                progress=lambda share: told(0.6 * share),
            )
        return judge_by_evidence(found, ranks, own, options.max_neighbors, lambda share: told(0.6 + 0.4 * share))

    if options.rule == "auto" and (count := len(np.unique(codes))) > MAX_CLASSES:
        raise TooLarge(f"There are {count} classes, and auto takes {MAX_CLASSES}. Set rule to 'vote'.")
    refuse_too_large(len(columns), len(columns.by_name))
    points = editing_points(columns, options.scale) if options.rule == "vote" or not options.scale else None
    code_of_rank = (
        np.arange(class_count) if points is None or options.rule == "auto" else _ranked_classes(points, codes)
    )
    rank_of_code = np.zeros(class_count, np.intp)
    rank_of_code[code_of_rank] = np.arange(len(code_of_rank))
    if (last := max(options.confirmed, default=0)) >= len(codes):
        raise InvalidInput(f"There is no row {last}. Rows count from 0 to {len(codes) - 1}.")
    is_confirmed = np.isin(np.arange(len(codes)), options.confirmed)
    flags, left = Flags(np.zeros(len(codes)), codes.astype(np.intp)), np.arange(len(codes))
    while (done := len(flags.batches)) != options.passes:
        verdict = judge(done)
        cells, cell_of_row = verdict.electorate.cells, verdict.electorate.cell_of_row
        is_open = (
            np.bincount(cell_of_row, is_confirmed[left], len(cells)) == 0
        )  # a copy of a confirmed row is right too
        verdict = replace(verdict, marked=verdict.marked & is_open, scores=verdict.scores * is_open)
        is_emptied = np.bincount(cells.classes[~verdict.marked], minlength=cells.class_count) == 0
        marked = verdict.marked & ~is_emptied[cells.classes]
        flags.spared.update(code_of_rank[np.unique(cells.classes[is_emptied[cells.classes]])].tolist())
        flags.suspicion[left], flags.likeliest[left] = (
            verdict.scores[cell_of_row],
            code_of_rank[verdict.suggested[cell_of_row]],
        )
        flags.batches.append(
            _explain(verdict, np.flatnonzero(marked), left, code_of_rank[: cells.class_count], class_count)
        )
        if not done:
            flags.max_neighbors, flags.notes, flags.noise_rate = (
                verdict.max_neighbors,
                verdict.notes,
                verdict.noise_rate,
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
