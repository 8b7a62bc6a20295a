"""A few rows that stand for many, with no rare kind of row lost."""

import numpy as np

from lunecut.records import Floats, Integers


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
