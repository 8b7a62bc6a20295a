"""Which rows may not be parted.

A model that is scored on a copy of a training row, or on another row of the same customer, is scored on its memory.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories, Column, Columns, Texts

# A join or a second export repeats a row a few times. A row seen this often may be a kind of row, such as an idle
# account or a cell of a cross table, that fresh rows will repeat too.
MANY_REPEATS = 30
COMMON_SHARE = 0.1  # half of a fold: a larger set of like rows would be most of the score, or none of it
FEW_VALUES = 12  # flags, ratings and months, as against measurements
# Columns that depend on each other leave some of their combinations empty, so a table may fall short of chance.
NEAR_CHANCE = 0.8
FEW_REPEATS = 0.01  # tying this share of the rows costs less than asking why they are alike
SAMPLE_ROWS = 2_000


def units(columns: Columns, groups: Integers | None) -> Integers:
    """Each row's unit, numbered from 0 in order of first appearance.

    A unit is closed under two ties: rows with the same features, and rows of one group. A negative group is none.
    Rows that are alike by chance are not tied, because fresh rows would be just as alike.
    """
    copies = _first_copies(columns)
    return renumbered(copies) if groups is None else joined_groups([groups, copies])


def joined_groups(groupings: Sequence[Integers]) -> Integers:
    """The sets of rows that any of the groupings ties together, numbered as units are. A negative group is none.

    A grouping that would chain most rows into one set gives way to those before it, since no split could honour both.
    """
    own = np.arange(len(groupings[0]))
    roots, *others = (np.where(groups < 0, own, _first_equals(groups)) for groups in groupings)
    for firsts in others:
        joined = _closure(roots, firsts)
        if np.bincount(joined).max(initial=0) - np.bincount(roots).max(initial=0) <= len(own) / 2:
            roots = joined
    return renumbered(roots)


def fingerprints(columns: Iterable[Column], rows: int) -> NDArray[np.uint64]:
    """A hash of each row. Among a million different rows, two share one about once in 40 million tables."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        if isinstance(column, Categories):
            hashes += column.codes.astype(np.uint64)
        else:  # -0 is 0, and NaN has many bit patterns
            hashes += np.where(np.isnan(column), np.nan, np.add(column, 0.0, dtype=np.float64)).view(np.uint64)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's, which spread every bit
            hashes ^= hashes >> np.uint64(31)
            hashes *= np.uint64(multiplier)
    return hashes


def _first_copies(columns: Columns) -> Integers:
    """For each row, the first row that it is a copy of, or else itself."""
    own = np.arange(len(columns))
    firsts = _first_equals(fingerprints(columns.by_name.values(), len(columns)))
    if _alike_by_chance(columns, np.flatnonzero(firsts == own)):
        return own
    repeats = np.bincount(firsts)[firsts]
    return np.where(repeats > max(MANY_REPEATS, COMMON_SHARE * len(own)), own, firsts)


def _alike_by_chance(columns: Columns, distinct: Integers) -> bool:
    """Whether the columns allow so few different rows that the repeats are no surprise."""
    rows, repeats = len(columns), len(columns) - len(distinct)
    if repeats <= FEW_REPEATS * rows:
        return False
    sample = columns[distinct[:: 1 + len(distinct) // SAMPLE_ROWS]]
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


def _closure(firsts: Integers, others: Integers) -> Integers:
    """The first row of each connected set, where row i is tied to rows `firsts[i]` and `others[i]`."""
    roots = firsts.copy()
    while (apart := roots != roots[others]).any():
        ends = roots[apart], roots[others[apart]]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots != (above := roots[roots])).any():
            roots = above
    return roots


def renumbered(numbers: Integers) -> Integers:
    """The same order without gaps."""
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
