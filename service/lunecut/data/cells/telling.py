"""How well one column alone tells the classes apart, on rows that it was not fitted to.

Each measure is 2 × ROC AUC − 1 for the class that it tells best, and 0 if chance could have given as much.
"""

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.words import Bags, cutting_for, vocabulary

BEYOND_CHANCE = 3.5  # standard errors, which one idle column in 4,000 reaches for a class
JUDGED_CLASSES = 10
BINS = 8  # few, so that a small table fills them
TEXT_ROWS = 3_000  # which show any word that one row in a hundred has
NUMBER_ROWS = 20_000
PRIOR_ROWS = 5


def by_order(numbers: Floats, classes: Integers) -> float:
    """Rows are held out with all others of their value, so what one customer's rows share does not count."""
    rows = spread(np.flatnonzero(~np.isnan(numbers)), NUMBER_ROWS)
    distinct, ranks = np.unique(numbers[rows], return_inverse=True)
    bins = ranks * BINS // max(len(distinct), 1)
    return _held_out(np.arange(len(rows)), bins, classes[rows], ranks % 2 == 0, len(distinct))


def by_value(codes: Integers, classes: Integers) -> float:
    rows = np.flatnonzero(codes >= 0)
    halves = np.random.default_rng(0).random(len(rows)) < 0.5
    return _held_out(np.arange(len(rows)), codes[rows], classes[rows], halves, len(rows))


def by_words(column: Categories, classes: Integers) -> float:
    """Rows are held out with all others of their text."""
    rows = spread(np.flatnonzero(column.codes >= 0), TEXT_ROWS)
    distinct, codes = np.unique(column.codes[rows], return_inverse=True)
    places, words = words_in(column[rows])
    halves = np.random.default_rng(0).random(len(distinct)) < 0.5
    return _held_out(places, words, classes[rows], halves[codes], len(distinct))


def words_in(column: Categories) -> tuple[Integers, Integers]:
    """For each word of each cell, if another text has it too: the cell's row, and a number for the word."""
    distinct, codes = np.unique(column.codes, return_inverse=True)
    texts = ["" if code < 0 else column.values[code][:1000] for code in distinct.tolist()]
    cutting = cutting_for(texts)
    known = {word: place for place, word in enumerate(vocabulary(texts, cutting))}
    return Bags(texts, known, cutting).of(codes.astype(np.float64))[:2]


def spread(rows: Integers, most: int) -> Integers:
    """The same few at every call. They are drawn, since every tenth row of a file may be of one class."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _held_out(rows: Integers, marks: Integers, classes: Integers, halves: Mask, witnesses: int) -> float:
    """Row `rows[i]` bears `marks[i]`. Each half is scored by what the marks say in the other."""
    best, sizes = 0.0, np.bincount(classes)
    if not len(marks) or np.count_nonzero(sizes) < 2 or halves.all() or not halves.any():
        return best
    for code in np.argsort(-sizes, kind="stable")[: min(JUDGED_CLASSES, np.count_nonzero(sizes))]:
        is_class, share, scores = classes == code, sizes[code] / len(classes), np.zeros(len(classes))
        for half in (halves, ~halves):
            known = half[rows]
            counts = np.bincount(marks, known)
            excess = np.bincount(marks, known * (is_class[rows] - is_class[half].mean()))
            surprise = excess**2 / (share * (1 - share) * counts.clip(1))
            effects = excess / (counts + PRIOR_ROWS) * surprise / (surprise + 4)  # most marks of a code are idle
            scores += np.bincount(rows, effects[marks] * ~known, len(classes))
        _, levels, ties = np.unique(scores, return_inverse=True, return_counts=True)
        ranks = (ties.cumsum() - ties / 2)[levels] / len(classes)
        strength = 2 * float(ranks[is_class].mean() - ranks[~is_class].mean())
        if strength > BEYOND_CHANCE * 2 * ranks.std() / np.sqrt(witnesses * share * (1 - share)):
            best = max(best, strength)
    return best
