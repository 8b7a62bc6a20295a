"""Evidence from randomised trees: what the rows that share a leaf say, and which columns matter.

After P. Geurts, D. Ernst and L. Wehenkel's extremely randomised trees. No tree is stored: the held-out rows go down
it while it grows, and a branch that none of them reaches is not grown.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from lunecut.editing.cells import Cells
from lunecut.records import Floats

TREES = 48
BAG_SHARE = 0.6
MIN_LEAF_ROWS = 3
JUDGES_PER_SPLIT = 128

Singles = NDArray[np.float32]
Indices = NDArray[np.intp]


def tree_shares(cells: Cells, points: Singles) -> tuple[Floats, Floats]:
    """(cells, classes): class shares by the trees that held a row of the cell out; and each column's importance."""
    random = np.random.default_rng(0)
    shares = np.zeros((len(cells), cells.class_count))
    importance = np.zeros(points.shape[1])
    rows = np.ascontiguousarray(points[cells.sites])
    candidates = min(int(2 * points.shape[1] ** 0.5) + 1, 32)
    bags = (random.random((TREES, len(cells))) < BAG_SHARE).astype(np.float32)
    copied = np.flatnonzero(cells.sizes > 1)
    bags[:, copied] = random.binomial(cells.sizes[copied], BAG_SHARE, (TREES, len(copied)))
    for seed, bag in enumerate(bags):
        grown, held_out = np.flatnonzero(bag), np.flatnonzero(bag < cells.sizes)
        if len(grown):
            _grow(rows, cells.classes, bag, grown, held_out, candidates, seed, shares, importance)
    shares += 0.01 * np.bincount(cells.classes, cells.sizes, cells.class_count) / cells.sizes.sum()
    return shares / shares.sum(axis=1, keepdims=True), importance


@numba.njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _grow(
    rows: Singles,
    classes: Indices,
    bag: Singles,
    grown: Indices,
    held_out: Indices,
    candidates: int,
    state: int,
    shares: Floats,
    importance: Floats,
) -> None:
    """Grow one tree on `grown`, weighted by `bag`, and add to `shares` and `importance`."""
    totals, present = np.zeros(shares.shape[1]), np.zeros(shares.shape[1], np.intp)
    below = np.zeros((shares.shape[1], candidates), np.float32)
    columns, cuts = np.zeros(candidates, np.intp), np.zeros(candidates, np.float32)
    nodes = [(0, len(grown), 0, len(held_out))]
    while nodes:
        start, stop, held_start, held_stop = nodes.pop()
        size = stop - start
        stride = (size - 1) // JUDGES_PER_SPLIT + 1
        kinds, total = 0, 0.0
        for i in range(start, stop, stride):
            code = classes[grown[i]]
            if totals[code] == 0:
                present[kinds] = code
                kinds += 1
            totals[code] += bag[grown[i]]
            total += bag[grown[i]]

        # A large node is split even if its sample is pure, since a rare class may hide in the rest.
        drawn = 0
        if total >= 2 * MIN_LEAF_ROWS and (kinds > 1 or stride > 1):
            for _ in range(8 * candidates):
                state = state * 6364136223846793005 + 1442695040888963407
                column = ((state >> 44) & 0xFFFFF) * rows.shape[1] >> 20
                one = rows[grown[start + (((state >> 28) & 0xFFFF) * size >> 16)], column]
                other = rows[grown[start + (((state >> 12) & 0xFFFF) * size >> 16)], column]
                columns[drawn], cuts[drawn] = column, (one + other) / 2
                drawn += one != other
                if drawn == candidates:
                    break
            for kind in range(kinds):
                for j in range(drawn):
                    below[present[kind], j] = 0
            for i in range(start, stop, stride):
                cell = grown[i]
                code, weight = classes[cell], bag[cell]
                for j in range(drawn):
                    below[code, j] += weight * np.float32(rows[cell, columns[j]] <= cuts[j])

        best, best_purity = -1, 0.0
        for j in range(drawn):
            left = left_squares = right_squares = 0.0
            for kind in range(kinds):
                count = below[present[kind], j]
                left += count
                left_squares += count * count
                right_squares += (totals[present[kind]] - count) ** 2
            if min(left, total - left) >= MIN_LEAF_ROWS:
                purity = left_squares / left + right_squares / (total - left)
                if purity > best_purity:
                    best, best_purity = j, purity

        squares = 0.0
        for kind in range(kinds):
            code = present[kind]
            squares += totals[code] ** 2 / total
            if best < 0:
                for i in range(held_start, held_stop):
                    shares[held_out[i], code] += totals[code] / total
            totals[code] = 0
        if best < 0:
            continue
        # The best of several splits gains this much Gini purity by chance alone.
        by_chance = 4 * (1 - squares / total)
        importance[columns[best]] += stride * max(0.0, best_purity - squares - by_chance)
        middle = _partition(rows, grown, start, stop, columns[best], cuts[best])
        held_middle = _partition(rows, held_out, held_start, held_stop, columns[best], cuts[best])
        if held_start < held_middle:
            nodes.append((start, middle, held_start, held_middle))
        if held_middle < held_stop:
            nodes.append((middle, stop, held_middle, held_stop))


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _partition(rows: Singles, cells: Indices, start: int, stop: int, column: int, cut: float) -> int:
    """Move the cells at or below the cut to the front, without a branch, and return where the others begin."""
    middle = start
    for i in range(start, stop):
        cell = cells[i]
        cells[i], cells[middle] = cells[middle], cell
        middle += rows[cell, column] <= cut
    return middle
