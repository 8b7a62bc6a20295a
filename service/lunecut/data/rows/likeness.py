"""Which rows are the same, and which are near copies: they agree on far more than chance allows, and differ in little.

Agreement is counted in nats, so that a rare amount says more than a common category.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories, Column, Columns

FEW_REPEATS = 0.01  # tying this share of the rows costs less than asking why they are alike
BEYOND_CHANCE = 7.0  # nats past the logarithm of the rows. A thousandth of the rows find such a partner by chance
# The share of what two rows say that near copies have in common: if that includes a rare value, and otherwise.
SHARE_WITH_RARE, SHARE = 0.75, 0.85
# Where columns depend on each other, like rows are no surprise, but then those a little less alike are as common.
# Copies stand out: there are this many times as many as in the next tenth of the share.
STANDING_OUT, NEXT_SHARE = 3, 0.1
# Nats that copies go on to share once their commoner cells have set them apart from all other rows. Planted copies had
# 8 or more in each of 17 tables, and customers on one tariff had none.
CONFIRMING, CONFIRMED_PAIRS = BEYOND_CHANCE / 2, 25
RARE_ROWS = 12  # a value that no more rows have marks them out
KEY_VALUES = 24  # a category with more is a key such as a manager's, from which other columns follow
COUNTED_ROWS = 20_000  # to tell how rare a value is
SEARCHES = 16  # each by other columns, so that some miss those in which a copy differs
MAX_COLUMNS = 64
FEW_VALUES = 12  # flags, ratings and months, as against measurements
# Jittered copies are this many times as close to each other as to any other row. Other rows that are so by chance are
# no more common than those at half the ratio, even if all columns follow from one.
APART = 3
PROBED_ROWS, FEWEST_PROBED = 100, 5
MAX_MEASUREMENTS = 16  # beyond which a tree finds neighbours no quicker than a scan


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


def distances(left: Column, right: Column) -> Floats:
    """Between each pair of cells: 0 or 1 for categories. Numbers are halved, so that nothing overflows."""
    if isinstance(left, Categories) and isinstance(right, Categories):
        return np.asarray(left.codes != right.codes, float)
    return np.asarray(np.abs(np.asarray(left) / 2 - np.asarray(right) / 2))


class _Counted:
    """A column, and how common its values are among the first rows."""

    def __init__(self, column: Column) -> None:
        self.column, rows = column, min(len(column), COUNTED_ROWS)
        self.values, counts = np.unique(fingerprints([column[np.arange(rows)]], rows), return_counts=True)
        self.nats = -np.log(np.append(counts, 1) / rows)  # the last is for a value that was not counted
        self.is_key = type(column) is Categories and len(self.values) > KEY_VALUES
        self.weight = 0.0 if self.is_key else -float(np.log(np.square(counts / rows).sum()))
        """What it says of two rows that they agree here."""

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        return fingerprints([self.column], len(self.column))

    def compared(self, pairs: Integers) -> tuple[Floats, Mask]:
        """What each pair's cells say, and whether they agree. A key counts only where it differs."""
        hashes = fingerprints([self.column[pairs.ravel()]], pairs.size).reshape(pairs.shape)
        agree = hashes[0] == hashes[1]
        if self.is_key:
            return np.log(KEY_VALUES) * ~agree, agree
        places = self.values.searchsorted(hashes).clip(max=len(self.values) - 1)
        return self.nats[np.where(self.values[places] == hashes, places, -1)].mean(axis=0), agree


def near_pairs(distinct: Columns) -> Integers:
    """(2, pairs) among these rows, which all differ, and stand in an order that says nothing of them."""
    rows, none = len(distinct), np.empty((2, 0), np.intp)
    if rows <= RARE_ROWS:
        return none
    columns = [_Counted(distinct.by_name[name]) for name in sorted(distinct.by_name)]
    weighed = sorted((each for each in columns if each.weight > 0), key=lambda each: -each.weight)[:MAX_COLUMNS]
    needed = np.log(rows) + BEYOND_CHANCE
    if sum(each.weight for each in weighed) < needed or not (pairs := _candidates(weighed, needed, rows)).size:
        return none
    shared, said, rarest = np.zeros((3, pairs.shape[1]))
    for column in (*weighed, *(each for each in columns if each.is_key)):
        nats, agree = column.compared(pairs)
        shared, said, rarest = shared + nats * agree, said + nats, np.maximum(rarest, nats * agree)
    shares, closest = shared / said * (shared >= needed), np.zeros(rows)
    np.maximum.at(closest, pairs.ravel(), np.tile(shares, 2))
    has_rare = rarest >= np.log(min(rows / RARE_ROWS, COUNTED_ROWS / 2))
    for least, is_fit in ((SHARE_WITH_RARE, has_rare), (SHARE, True)):
        near, next_nearest = pairs[:, is_fit & (shares >= least)], (closest < least) & (closest >= least - NEXT_SHARE)
        is_most = 2 * len(tied := np.unique(near)) > np.count_nonzero(closest >= least)
        stands_out = is_most and len(tied) > max(FEW_REPEATS * rows, RARE_ROWS, STANDING_OUT * next_nearest.sum())
        if stands_out and np.median(_confirmations(weighed, near)) >= CONFIRMING:
            return pairs[:, (is_fit & (shares >= least)) | (shares >= SHARE)]
    return none


def jittered_pairs(distinct: Columns, largest: int) -> Integers:
    """The same for copies with noise on their numbers, in sets of up to `largest` rows."""
    none, scaled = np.empty((2, 0), np.intp), list[Floats]()
    for _, column in sorted(distinct.by_name.items()):
        if isinstance(column, np.ndarray) and len(scaled) < MAX_MEASUREMENTS:
            known = column[:COUNTED_ROWS][np.isfinite(column[:COUNTED_ROWS])] / 2
            low, high = np.quantile(known, [0.1, 0.9]) if len(np.unique(known)) > FEW_VALUES else (0, 0)
            if low < high:
                with np.errstate(over="ignore"):
                    scaled.append(np.nan_to_num((column / 2 - low) / (high - low), nan=0.5).clip(-100, 100))
    if len(scaled) < 3 or largest < 2:
        return none
    rows = np.sort(np.unique(fingerprints(scaled, len(distinct)), return_index=True)[1])  # equal ones are no evidence
    points = np.array(scaled).T[rows]
    # Of a long table, the rows that are central in one column, since a sample would lose their copies.
    central = points[np.sort(np.abs(points[:, 0] - 0.5).argsort(kind="stable")[:COUNTED_ROWS])]
    probes, sizes = central[:PROBED_ROWS], np.square(central).sum(axis=1)
    squares = sizes[: len(probes), None] + sizes - 2 * probes @ central.T
    nearest = np.sqrt(np.sort(squares)[:, 1 : largest + 1].clip(1e-10))  # below that, they are rounding errors
    ratios = nearest[:, 1:] / nearest[:, :-1]
    is_apart, is_nearly = ratios.max(axis=1) >= APART, ratios.max(axis=1) >= APART / 2
    if is_apart.sum() < max(FEWEST_PROBED, STANDING_OUT * np.count_nonzero(is_nearly & ~is_apart)):
        return none
    from scipy.spatial import KDTree  # slow to import, and few tables get here

    middles = np.sqrt(nearest[:, 1:] * nearest[:, :-1])[is_apart, ratios[is_apart].argmax(axis=1)]
    _, partners = KDTree(points).query(points, k=5, eps=1, distance_upper_bound=np.median(middles))
    is_found = partners < len(rows)
    return np.array([rows[is_found.nonzero()[0]], rows[partners[is_found]]])


def _confirmations(columns: list[_Counted], pairs: Integers) -> list[float]:
    """For a few of the pairs, what they share beyond the cells that it takes to single them out.

    Nats add up as if the columns were independent. Counting the rows that agree in more and more cells assumes nothing,
    so it shows when a price only follows from the options that were bought.
    """
    pairs = pairs[:, :: 1 + pairs.shape[1] // CONFIRMED_PAIRS]
    shared = np.array([nats * agree for nats, agree in (column.compared(pairs) for column in columns)])
    found = []
    for row, nats in zip(pairs[0], shared.T, strict=True):
        alike, amounts, confirming = np.arange(len(columns[0].column)), set(), 0.0
        for place in nats.argsort(kind="stable")[np.count_nonzero(nats == 0) :]:
            hashes = columns[place].hashes
            if len(columns[place].values) > KEY_VALUES:
                if hashes[row] in amounts:  # as a total is the first month's charge again
                    continue
                amounts.add(hashes[row])
            stays = hashes[alike] == hashes[row]
            alike, confirming = alike[stays], confirming + nats[place] if stays.all() else 0.0
        found.append(confirming)
    return found


def _candidates(columns: list[_Counted], needed: float, rows: int) -> Integers:
    """Pairs that agree in a few columns, which say enough to part most unrelated rows."""
    weights, rng, found = np.array([each.weight for each in columns]), np.random.default_rng(0), [np.empty(0, np.intp)]
    for search in range(SEARCHES):
        if search == SEARCHES // 4 and len(found) == 1:  # most tables end here
            break
        order = np.argsort(rng.exponential(size=len(weights)) / weights)
        chosen = order[: weights[order].cumsum().searchsorted(needed - BEYOND_CHANCE / 2) + 1].tolist()
        hashes = sum((columns[place].hashes * np.uint64(2 * place + 1) for place in chosen), np.zeros(rows, np.uint64))
        if np.count_nonzero(np.diff(np.sort(hashes)) == 0) > FEW_REPEATS * rows / 4:
            lined_up = hashes.argsort(kind="stable")
            found.append((lined_up[:-1] * rows + lined_up[1:])[np.diff(hashes[lined_up]) == 0])
    return np.array(np.divmod(np.unique(np.concatenate(found)), rows))
