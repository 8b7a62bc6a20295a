"""Which rows to score on, so that the score holds for rows that are yet to come."""

from typing import NamedTuple

import numpy as np

from lunecut.evaluation.splits import folds, units
from lunecut.features.columns import Columns
from lunecut.features.stacking import stacked
from lunecut.records import Floats, Integers, Mask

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


def seen_in(training: Columns, columns: Columns) -> Mask:
    """The rows of `columns` that are copies of training rows."""
    both = Columns({name: stacked([column, columns.by_name[name]]) for name, column in training.by_name.items()})
    numbers = units(both, None)
    return np.isin(numbers[len(training) :], numbers[: len(training)])


def _split(codes: Integers, units: Integers, train: Mask, held: Mask, times: Floats | None = None) -> list[Split]:
    """One split or none. A class that training would lack gets its first unit back, since options may name it."""
    for code in np.setdiff1d(codes, codes[train]):
        if not train[rows := np.flatnonzero(codes == code)].any():
            returned = units == units[rows[0 if times is None else times[rows].argmin()]]
            train, held = train | returned, held & ~returned
    return [Split(np.flatnonzero(train), np.flatnonzero(held))] if len(codes) >= MIN_ROWS and held.any() else []
