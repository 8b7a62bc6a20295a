"""Which rows may not be parted.

A model that is scored on a copy of a training row, or on another row of the same customer, is scored on its memory.
"""

from collections.abc import Iterable, Sequence
from functools import cache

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
NEAR_SHARE = 0.75  # of what two rows say, in nats, that near copies have in common
# Nats beyond the logarithm of the rows. A thousandth of the rows find such a partner by chance.
BEYOND_CHANCE = 7.0
RARE_ROWS = 12  # a value that no more rows have marks them out
COUNTED_ROWS = 20_000  # to tell how rare a value is
SEARCHES = 8  # each by other columns, so that some miss those in which a copy differs
MAX_COMPARED_COLUMNS = 64


def units(columns: Columns, groups: Integers | None) -> Integers:
    """Each row's unit, numbered from 0 in order of first appearance.

    A unit is closed under these ties: rows of one group, rows with the same features, and near copies.
    A negative group is none. Rows that are alike by chance are not tied, since fresh rows would be as alike.
    """
    hashes = fingerprints(columns.by_name.values(), len(columns))
    _, distinct, places = np.unique(hashes, return_index=True, return_inverse=True)
    ordered = columns[distinct]  # by their hashes, so that no tie depends on the order of the rows
    copies = np.arange(len(columns))
    if not _alike_by_chance(ordered, places):
        copies = _without_common(distinct[places], copies)
    ties = [copies] if groups is None else [groups, copies]
    if len((pairs := _near_pairs(ordered))[0]):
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


def _near_pairs(distinct: Columns) -> tuple[Integers, Integers]:
    """Pairs of these different rows that agree on far more than chance allows, and differ in little.

    A category of many values is not compared. It is a key such as a manager's, and other columns follow from it.
    """
    rows, none = len(distinct), (np.empty(0, np.intp), np.empty(0, np.intp))
    sample, weighed = np.arange(min(rows, COUNTED_ROWS)), []
    for name, column in distinct.by_name.items():
        common, counts = np.unique(fingerprints([column[sample]], len(sample)), return_counts=True)
        if len(common) > 1 and (type(column) is not Categories or len(common) <= 2 * FEW_VALUES):
            shares = counts / len(sample)
            weighed.append((float(np.log(shares @ shares)), name, common, -np.log(np.append(shares, 1 / len(sample)))))
    weighed = sorted(weighed, key=lambda each: each[:2])[:MAX_COMPARED_COLUMNS]
    weights, needed = -np.array([each[0] for each in weighed]), np.log(max(rows, 1)) + BEYOND_CHANCE
    if weights.sum() < needed:
        return none
    keys = cache(lambda place: fingerprints([distinct.by_name[weighed[place][1]]], rows))
    rng, found = np.random.default_rng(0), [np.empty(0, np.intp)]
    for _ in range(SEARCHES):
        # Columns that say enough to part unrelated rows, drawn so that those that say most tend to come first.
        order = np.argsort(rng.exponential(size=len(weights)) / weights**2)
        chosen = order[: weights[order].cumsum().searchsorted(needed - BEYOND_CHANCE / 2) + 1].tolist()
        hashes = sum((keys(place) * np.uint64(2 * place + 1) for place in chosen), np.zeros(rows, np.uint64))
        if np.count_nonzero(np.diff(np.sort(hashes)) == 0) > FEW_REPEATS * rows / 2:
            lined_up = hashes.argsort(kind="stable")
            found.append((lined_up[:-1] * rows + lined_up[1:])[np.diff(hashes[lined_up]) == 0])
    left, right = np.divmod(np.unique(np.concatenate(found)), rows)
    if not len(left):
        return none
    shared, said, rarest = np.zeros((3, len(left)))
    for place, (_, _, common, nats) in enumerate(weighed):
        pairs = keys(place)[[left, right]]
        known = common.searchsorted(pairs).clip(max=len(common) - 1)
        own = nats[np.where(common[known] == pairs, known, -1)].mean(axis=0)  # the last is for an uncounted value
        agreed = own * (pairs[0] == pairs[1])
        shared, said, rarest = shared + agreed, said + own, np.maximum(rarest, agreed)
    # The flights of a timetable share much too, but no value that hardly any other row has.
    is_rare = rarest >= np.log(min(rows / RARE_ROWS, len(sample) / 2))
    is_near = (shared >= np.where(is_rare, needed, 2 * needed)) & (shared >= NEAR_SHARE * said)
    # Where columns depend on each other, like rows are no surprise, and those that are less alike are commoner still.
    near, others = (len(np.union1d(left[some], right[some])) for some in (is_near, (shared >= needed) & ~is_near))
    return (left[is_near], right[is_near]) if near > max(FEW_REPEATS * rows, RARE_ROWS, others) else none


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
