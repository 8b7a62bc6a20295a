"""Which rows to take: folds, the rows to score on so that a score holds for rows yet to come, and samples.

All of them follow the rows' lots. So the same rows give the same split in any order, and one row fewer moves no row of
another unit, unless its class is too rare to fill the folds.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories, Column, Columns
from lunecut.data.rows.likeness import fingerprints
from lunecut.data.rows.units import renumbered

FOLDS = 5
MAX_HELD_OUT_ROWS = 100_000
MIN_ROWS = 10
KEPT_BITS = 32  # of a number's 53: programs that read or compute it differ only in the last few
# Units with rows before and after the cut are held out until they would cost training this share of the earlier rows.
# If every customer stays throughout, two thirds of them then train and one third is scored.
MAX_FORGONE_SHARE = 1 / 3


class Split(NamedTuple):
    """Rows in order. Every class has a row to train on, and no unit has rows on both sides."""

    train: Integers
    held: Integers


def content_keys(columns: Columns) -> Integers:
    """A hash of each row, which is the same in any table with these columns."""
    return fingerprints(map(_content, columns.by_name.values()), len(columns)).view(np.intp)


def drawn_lots(columns: Columns, codes: Integers, units: Integers, seed: int = 0) -> Floats:
    """Each row's lot: a number from 0 to 1 that looks random, and that the rows of one unit share with no others.

    It follows from the unit's own cells, and not from the table's order or its other rows.
    """
    hashes, units = content_keys(columns).view(np.uint64), renumbered(units)
    count = units.max(initial=-1) + 1
    least, totals, labels = np.full(count, ~np.uint64(0)), np.zeros(count, np.uint64), np.zeros(count, np.intp)
    np.minimum.at(least, units, hashes)
    np.add.at(totals, units, hashes)
    np.maximum.at(labels, units, codes)
    # Units that are alike by chance are numbered within their class, so that each draws for itself.
    order, places = np.lexsort((totals, labels, least)), np.arange(count)
    starts = (least[order] != np.roll(least[order], 1)) | (labels[order] != np.roll(labels[order], 1))
    turns = np.empty(count)
    turns[order] = places - np.maximum.accumulate(places * starts)
    drawn = fingerprints([(least >> np.uint64(11)).astype(np.float64), turns, np.full(count, float(seed))], count)
    # The class only breaks ties, so neither its name nor a corrected label moves a row.
    room = int(labels.max(initial=0)) + 1
    return np.asarray(((drawn >> np.uint64(12)).astype(np.intp) // room * room + labels) / 2**52)[units]


def folds(codes: Integers, lots: Floats, count: int) -> Integers:
    """Each row's fold, below `count`. The lot decides, except that a rare class is put in as many folds as it can fill.

    With fewer units than folds, some folds are empty.
    """
    lots, units = np.unique(lots, return_inverse=True)
    dealt, class_sizes = (lots * count).astype(np.intp), np.bincount(codes)
    spread = np.bincount(codes * count + dealt[units], minlength=len(class_sizes) * count).reshape(-1, count)
    is_settled = np.zeros(len(lots), bool)
    for code in sorted(np.flatnonzero(~spread.all(axis=1)), key=lambda code: class_sizes[code]):
        own = np.unique(units[codes == code])
        spare = np.setdiff1d(own, own[np.unique(dealt[own], return_index=True)[1]])
        for unit in spare[~is_settled[spare]]:
            if not len(empty := np.flatnonzero(np.bincount(dealt[own], minlength=count) == 0)):
                break
            dealt[unit] = empty[((empty - dealt[unit]) % count).argmin()]
        is_settled[own] = True
    return dealt[units]


def cross_validation(codes: Integers, lots: Floats) -> list[Split]:
    """Each fold in turn. There is none for a table of under ten rows, or of one unit."""
    dealt = folds(codes, lots, FOLDS)
    return [split for fold in range(FOLDS) for split in _split(codes, lots, dealt != fold, dealt == fold)]


def one_fold(codes: Integers, lots: Floats) -> list[Split]:
    """About a fifth of the rows, or less where that would pass 100,000."""
    count = max(FOLDS, -(-len(codes) // MAX_HELD_OUT_ROWS))
    dealt = folds(codes, lots, count)
    shares = np.bincount(dealt, minlength=count) * count / max(len(codes), 1)
    # The first fold, unless a huge group has made it over half too large or too small.
    fold = np.where(shares > 0, np.abs(shares - 1).clip(0.5), np.inf).argmin()
    return _split(codes, lots, dealt != fold, dealt == fold)


def latest_rows(codes: Integers, lots: Floats, times: Floats) -> list[Split]:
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
    units = np.unique(lots, return_inverse=True)[1]
    early_rows, candidates = np.bincount(units, ~late), np.unique(units[late])
    affordable = early_rows[candidates].cumsum() <= MAX_FORGONE_SHARE * early_rows.sum()
    held = np.isin(units, candidates[affordable | (early_rows[candidates] == 0)])
    return _split(codes, lots, ~late & ~held, late & held, times)


def stratified(strata: Integers, count: int, order: Floats, is_even: bool = True) -> tuple[Integers, Floats]:
    """About `count` rows, and how many each stands for. Small strata are kept whole, and the others thinned alike.

    Within a stratum the rows are evenly spread along `order`, or else they are the first in it, as suits lots.
    """
    if len(strata) <= count:
        return np.arange(len(strata)), np.ones(len(strata))
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    rising = np.sort(sizes)
    caps = (count - (rising.cumsum() - rising)) / np.arange(len(rising), 0, -1)
    cap = caps[np.argmax(caps <= rising)]
    lined_up = np.lexsort((order, strata))
    reached = np.floor(np.minimum(cap / sizes, 1)[strata[lined_up]].cumsum() + 0.5)
    is_taken = np.diff(reached, prepend=0) > 0
    rows = np.sort(lined_up[is_taken if is_even else is_taken[np.lexsort((~is_taken, strata[lined_up]))]])
    weights = sizes[strata[rows]] / np.bincount(strata[rows])[strata[rows]]
    return rows, weights * (len(strata) / weights.sum())  # with more strata than rows, some have none


def _content(column: Column) -> Floats:
    """Numbers that stand for the cells in any table. A number's last digits are rounded off."""
    if isinstance(column, Categories):
        marks = [crc32(value.encode(errors="surrogatepass")) for value in column.values]
        return np.asarray(np.array([*marks, np.nan])[column.codes])
    fractions, exponents = np.frexp(np.asarray(column, np.float64))
    with np.errstate(over="ignore"):
        return np.asarray(np.ldexp(np.rint(fractions * 2**KEPT_BITS), exponents - KEPT_BITS))


def _split(codes: Integers, lots: Floats, train: Mask, held: Mask, times: Floats | None = None) -> list[Split]:
    """One split or none. A class that training would lack gets its first unit back, since options may name it."""
    for code in np.setdiff1d(codes, codes[train]):
        if not train[rows := np.flatnonzero(codes == code)].any():
            returned = lots == lots[rows[np.lexsort((lots[rows],) if times is None else (lots[rows], times[rows]))[0]]]
            train, held = train | returned, held & ~returned
    return [Split(np.flatnonzero(train), np.flatnonzero(held))] if len(codes) >= MIN_ROWS and held.any() else []
