"""Which rows to keep back for scoring."""

import numpy as np

from lunecut.records import Integers

HELD_OUT_SHARE = 0.2
MAX_HELD_OUT_ROWS = 100_000
MIN_ROWS = 10


def split_rows(codes: Integers, seed: int) -> tuple[Integers, Integers]:
    """The rows to train on and the rows held out, each in order, from each row's class.

    A fifth of each class is held out, or less where that would pass 100,000 rows. Every class keeps a row to train
    on, and a table of under ten rows keeps them all.
    """
    held = np.zeros(len(codes), np.bool_)
    if len(codes) >= MIN_ROWS:
        share = min(HELD_OUT_SHARE, MAX_HELD_OUT_ROWS / len(codes))
        shuffled = np.random.default_rng(seed).permutation(len(codes))
        by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
        # Evenly spaced through the classes, so that each gives its share to within one row, however small it is.
        count = int(len(codes) * share)
        places = (2 * np.arange(count) + 1) * len(codes) // (2 * count)
        classes, sizes = np.unique(codes, return_counts=True)
        held[by_class[places]] = True
        held &= np.isin(codes, classes[sizes > 1])
    return np.flatnonzero(~held), np.flatnonzero(held)
