"""Categories that act together: the combinations of columns whose cells explain what the columns alone leave over."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.kernels import Singles, compiled
from lunecut.core.records import Floats, Integers
from lunecut.data.rows.splits import FOLDS
from lunecut.learning.evidence.inputs import BY_CHANCE, Input
from lunecut.learning.evidence.rows import FoldedRows

MOST_CROSSES = 16  # among twice as many columns, which bounds the time


@dataclass(frozen=True, eq=False)
class Cross:
    """A category for each combination that its columns have shown."""

    inputs: tuple[Input, ...]
    keys: Integers
    variance: float
    """Of the combinations' effects, in log odds."""

    def sparse(self, raw: Floats) -> csr_array:
        """(rows, combinations), with no entry for a new combination."""
        keys = _keys([_codes(each, raw) for each in self.inputs])
        places = np.searchsorted(self.keys[:-1], keys)
        rows = np.flatnonzero(self.keys[places] == keys)
        return csr_array((np.ones(len(rows), np.float32), (rows, places[rows])), shape=(len(raw), len(self.keys)))


def crosses_of(inputs: Sequence[Input], rows: FoldedRows, misses: Singles, curvatures: Singles) -> list[Cross]:
    """From the (lines, rows) slopes and curvatures of a held-out loss. All pairs are tried, and the best extended."""
    categories = [each for each in inputs if each.kind == "category"]
    offered = sorted(categories, key=lambda each: -each.signal)[: 2 * MOST_CROSSES]
    codes = [_codes(each, rows.raw) for each in offered]
    problem = rows.folds, np.ascontiguousarray(misses.T), np.ascontiguousarray(curvatures.T)

    def tried(places: tuple[int, ...]) -> tuple[float, float, tuple[int, ...]]:
        return *_agreement(_keys([codes[place] for place in places]), *problem), places

    found = [tried(pair) for pair in combinations(range(len(offered)), 2)]
    longer = found
    while longer and (best := max(longer))[0] > BY_CHANCE:
        longer = [tried((*best[2], place)) for place in range(len(offered)) if place not in best[2]]
        longer = [each for each in longer if each[0] > best[0]]
        found += sorted(longer)[-1:]
    # A cross fades in as it passes chance, so that a few rows more or less switch nothing on.
    return [
        Cross(
            tuple(offered[place] for place in places),
            np.unique(_keys([codes[place] for place in places])),
            variance * (1 - (BY_CHANCE / strength) ** 2),
        )
        for strength, variance, places in sorted(found, reverse=True)[:MOST_CROSSES]
        if strength > BY_CHANCE
    ]


def _codes(each: Input, raw: Floats) -> Integers:
    cells = each.cells(raw)
    return np.where(np.isnan(cells), -2, cells).astype(np.intp)


def _keys(codes: list[Integers]) -> Integers:
    """A hash of each row's combination."""
    keys = np.zeros(len(codes[0]), np.intp)
    for column in codes:
        keys = (keys + column) * 0x5851F42D4C957F2D  # the multiplier of Knuth's generator
        keys ^= keys >> 32
    return keys


@compiled
def _agreement(keys: Integers, folds: Integers, misses: Singles, curvatures: Singles) -> tuple[float, float]:
    """How far rows with one key miss alike, in standard deviations of chance, and the variance that would explain it.

    This is the score test for a random effect. Only rows of different folds are compared, since copies always agree.
    """
    # The keys are numbered in an open hash table, since sorting them would take most of the time.
    size = 1 << int(np.log2(len(keys)) + 2)
    table, firsts, cells = np.full(size, -1, np.int32), np.empty(len(keys), np.intp), 0
    places = np.empty(len(keys), np.intp)
    for row, key in enumerate(keys):
        slot = key & (size - 1)
        while table[slot] >= 0 and firsts[table[slot]] != key:
            slot = (slot + 1) & (size - 1)
        if table[slot] < 0:
            table[slot], firsts[cells] = cells, key
            cells += 1
        places[row] = table[slot]
    agreement, information = 0.0, 1e-9
    for line in range(misses.shape[1]):
        sums = np.zeros((cells, FOLDS, 2), np.float32)
        for row in range(len(keys)):
            sums[places[row], folds[row], 0] += misses[row, line]
            sums[places[row], folds[row], 1] += curvatures[row, line]
        for cell in range(cells):
            earlier, known = 0.0, 0.0
            for fold in range(FOLDS):
                miss, curvature = sums[cell, fold, 0], sums[cell, fold, 1]
                agreement += miss * earlier
                information += curvature * known
                earlier, known = earlier + miss, known + curvature
    return agreement / np.sqrt(information), agreement / information
