"""Which rows may not be parted.

A model that is scored on a copy of a training row, or on another row of the same customer, is scored on its memory.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories, Columns, Texts
from lunecut.data.rows.likeness import FEW_REPEATS, FEW_VALUES, fingerprints, jittered_pairs, near_pairs

# A join or a second export repeats a row a few times. A row seen this often may be a kind of row, such as an idle
# account or a cell of a cross table, that fresh rows will repeat too.
MANY_REPEATS = 30
COMMON_SHARE = 0.1  # half of a fold: a larger set of like rows would be most of the score, or none of it
# Columns that depend on each other leave some of their combinations empty, so a table may fall short of chance.
NEAR_CHANCE = 0.8
SAMPLE_ROWS = 2_000


def units(columns: Columns, groups: Integers | None, classes: int = 0) -> Integers:
    """Each row's unit, numbered from 0 in order of first appearance.

    A unit is closed under these ties: rows of one group, rows with the same features, and near copies.
    A negative group is none. Rows that are alike by chance are not tied, since fresh rows would be as alike.
    With the number of `classes`, so are jittered copies, if they are too few to be a tight class of their own.
    """
    hashes = fingerprints(columns.by_name.values(), len(columns))
    _, distinct, places = np.unique(hashes, return_index=True, return_inverse=True)
    ordered = columns[distinct]  # by their hashes, so that no tie depends on the order of the rows
    copies = np.arange(len(columns))
    if not _alike_by_chance(ordered, places):
        copies = _without_common(distinct[places], copies)
    ties = [copies] if groups is None else [groups, copies]
    largest = min(MANY_REPEATS, int(COMMON_SHARE * len(ordered) / classes)) if classes else 0
    if (pairs := np.hstack([near_pairs(ordered), jittered_pairs(ordered, largest)])).size:
        sets = _closure(np.arange(len(distinct)), *pairs)
        ties.append(np.where((np.bincount(sets)[sets] > 1)[places], _without_common(sets[places], -1), -1))
    return joined_groups(ties) if len(ties) > 1 else renumbered(copies)


def joined_groups(groupings: Sequence[Integers]) -> Integers:
    """The sets of rows that any of the groupings ties together, numbered as units are. A negative group is none.

    A grouping that would chain most rows into one set gives way to those before it, since no split could honour both.
    """
    own = np.arange(len(groupings[0]))
    roots, *others = (np.where(groups < 0, own, _first_equals(groups)) for groups in groupings)
    for firsts in others:
        joined = _closure(roots, own, firsts)
        if np.bincount(joined).max(initial=0) - np.bincount(roots).max(initial=0) <= len(own) / 2:
            roots = joined
    return renumbered(roots)


def _without_common(sets: Integers, otherwise: Integers | int) -> Integers:
    sizes = np.bincount(sets)[sets]
    return np.where(sizes > max(MANY_REPEATS, COMMON_SHARE * len(sets)), otherwise, sets)


def _alike_by_chance(distinct: Columns, places: Integers) -> bool:
    """Whether the columns allow so few different rows that the repeats are no surprise. `places` index `distinct`."""
    rows, repeats = len(places), len(places) - len(distinct)
    if repeats <= FEW_REPEATS * rows:
        return False
    columns, sample = distinct[np.sort(places)], distinct[np.arange(min(len(distinct), SAMPLE_ROWS))]
    counts = {name: len(np.unique(fingerprints([column], len(sample)))) for name, column in sample.by_name.items()}
    measurements = [
        column
        for name, column in columns.by_name.items()
        if not isinstance(column, Categories) and counts[name] > FEW_VALUES
    ]
    if not measurements and rows >= MANY_REPEATS * len(distinct):
        return True
    if any(isinstance(column, Texts) for column in columns.by_name.values()):
        return False  # nobody writes the same message by chance
    if measurements and sum(count > 1 for count in counts.values()) == 1:
        # Shuffling a lone measurement tells nothing. It repeats by chance if it fills its grid, as ages do.
        gaps = np.diff(np.unique(measurements[0]))
        return bool(np.nanmedian(gaps) < 1.5 * np.nanmin(gaps))
    # Shuffling each column by itself breaks up true copies, and leaves as many like rows as chance makes.
    rng = np.random.default_rng(0)
    shuffled = fingerprints((column[rng.permutation(rows)] for column in columns.by_name.values()), rows)
    by_chance = len(np.unique(shuffled))
    return len(distinct) >= NEAR_CHANCE * by_chance and rows - by_chance >= NEAR_CHANCE * repeats


def _first_equals(keys: NDArray[np.uint64] | Integers) -> Integers:
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[places]


def _closure(firsts: Integers, rows: Integers, others: Integers) -> Integers:
    """The first row of each connected set, where row i is tied to `firsts[i]`, and `rows[k]` to `others[k]`."""
    roots = firsts.copy()
    while (apart := roots[rows] != roots[others]).any():
        ends = roots[rows[apart]], roots[others[apart]]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots != (above := roots[roots])).any():
            roots = above
    return roots


def renumbered(numbers: Integers) -> Integers:
    """The same order without gaps."""
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
