"""Which rows to take: folds, the rows to score on so that a score holds for rows yet to come, and samples."""

from typing import NamedTuple

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.rows.units import renumbered

FOLDS = 5
MAX_HELD_OUT_ROWS = 100_000
MIN_ROWS = 10
# Units with rows before and after the cut are held out until they would cost training this share of the earlier rows.
# If every customer stays throughout, two thirds of them then train and one third is scored.
MAX_FORGONE_SHARE = 1 / 3


class Split(NamedTuple):
    """Rows in order. Every class has a row to train on, and no unit has rows on both sides."""

    train: Integers
    held: Integers


def folds(codes: Integers, units: Integers, count: int, seed: int) -> Integers:
    """Each row's fold, below `count`. A unit lies in one fold, and each class is spread as evenly as that allows.

    With fewer units than folds, some folds are empty. `units` may have gaps, as those of a subset of rows do.
    """
    if not len(codes):
        return np.zeros(0, np.intp)
    units = renumbered(units)
    sizes, class_sizes = np.bincount(units), np.bincount(codes)
    rarity = np.argsort(np.argsort(class_sizes, kind="stable"))[codes]
    rarest = np.full(len(sizes), len(class_sizes))
    np.minimum.at(rarest, units, rarity)
    of_rarest = np.bincount(units[rarity == rarest[units]])
    # Units are dealt like cards, by their rarest class and then by size, so like units go to different folds.
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(sizes))
    order = shuffled[np.lexsort((-sizes[shuffled], -of_rarest[shuffled], rarest[shuffled]))]
    dealt = np.empty(len(sizes), np.intp)
    dealt[order] = rng.permutation(count)[np.arange(len(sizes)) % count]
    return dealt[units]


def cross_validation(codes: Integers, units: Integers, seed: int) -> list[Split]:
    """Each fold in turn. There is none for a table of under ten rows, or of one unit."""
    dealt = folds(codes, units, FOLDS, seed)
    return [split for fold in range(FOLDS) for split in _split(codes, units, dealt != fold, dealt == fold)]


def one_fold(codes: Integers, units: Integers, seed: int) -> list[Split]:
    """A fifth of each class, or less where that would pass 100,000 rows."""
    count = max(FOLDS, -(-len(codes) // MAX_HELD_OUT_ROWS))
    dealt = folds(codes, units, count, seed)
    sizes = np.bincount(dealt, minlength=count)
    fold = np.where(sizes > 0, np.abs(sizes - len(codes) / count), np.inf).argmin()
    return _split(codes, units, dealt != fold, dealt == fold)


def latest_rows(codes: Integers, units: Integers, times: Floats, seed: int) -> list[Split]:
    """The latest fifth, with training on earlier rows alone. There is none if the times do not allow it.

    A unit that spans the cut gives its earlier rows to training or its later ones to the score, never both. A row
    without a time counts as early.
    """
    known = np.sort(times[~np.isnan(times)])
    if not len(known):
        return []
    cut = known[-min(max(len(known) // FOLDS, 1), MAX_HELD_OUT_ROWS)]
    late = times >= cut
    if np.count_nonzero(late) > len(known) / 2 and cut < known[-1]:  # rows of one time stay together
        late = times > cut
    if late[~np.isnan(times)].all():
        return []
    early_rows = np.bincount(units, ~late)
    candidates = np.random.default_rng(seed).permutation(np.unique(units[late]))
    affordable = early_rows[candidates].cumsum() <= MAX_FORGONE_SHARE * early_rows.sum()
    held = np.isin(units, candidates[affordable | (early_rows[candidates] == 0)])
    return _split(codes, units, ~late & ~held, late & held, times)


def stratified(strata: Integers, count: int, order: Floats | None = None) -> tuple[Integers, Floats]:
    """About `count` rows, and how many each stands for. Small strata are kept whole, and the others thinned alike.

    Within a stratum the rows are evenly spread along `order`, or else drawn at random.
    """
    if len(strata) <= count:
        return np.arange(len(strata)), np.ones(len(strata))
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    rising = np.sort(sizes)
    caps = (count - (rising.cumsum() - rising)) / np.arange(len(rising), 0, -1)
    cap = caps[np.argmax(caps <= rising)]
    lined_up = np.lexsort((np.random.default_rng(0).random(len(strata)) if order is None else order, strata))
    reached = np.floor(np.minimum(cap / sizes, 1)[strata[lined_up]].cumsum() + 0.5)
    rows = np.sort(lined_up[np.diff(reached, prepend=0) > 0])
    weights = sizes[strata[rows]] / np.bincount(strata[rows])[strata[rows]]
    return rows, weights * (len(strata) / weights.sum())  # with more strata than rows, some have none


def _split(codes: Integers, units: Integers, train: Mask, held: Mask, times: Floats | None = None) -> list[Split]:
    """One split or none. A class that training would lack gets its first unit back, since options may name it."""
    for code in np.setdiff1d(codes, codes[train]):
        if not train[rows := np.flatnonzero(codes == code)].any():
            returned = units == units[rows[0 if times is None else times[rows].argmin()]]
            train, held = train | returned, held & ~returned
    return [Split(np.flatnonzero(train), np.flatnonzero(held))] if len(codes) >= MIN_ROWS and held.any() else []
