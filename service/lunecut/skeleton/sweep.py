"""The whole skeleton in many dimensions, where boxes hide nothing.

Each point p gets its distances to all others, one row at a time. Its nearest points strike out most candidates. The
rest are packed into full blocks and meet ever farther shells of witnesses, until none is near enough to block them.
Only the witnesses that could be nearer to p than to the candidate are tried: see `region.nearer_reach`. So where
that is less than `region.reach`, the pairs that are left must be swept again from their other end.
"""

from typing import NamedTuple

import numpy as np

from lunecut.skeleton.blocks import distances, empty_blocks, lanes_below, put
from lunecut.skeleton.compiled import Floats, Indices, helper, kernel
from lunecut.skeleton.lanes import WIDTH, empty_lanes, first_lane, load, smaller, spread, store
from lunecut.skeleton.region import inside, nearer_reach
from lunecut.skeleton.tree import Tree

_SHELL_GROWTH = 1.25


class Room(NamedTuple):
    """One thread's working memory."""

    row: Floats  # (leaves + 1, WIDTH) squared distances from p; the last row is scratch
    shell: Indices  # the witnesses in turn
    left: Indices  # the candidates that are neither blocked nor settled
    block: Floats  # WIDTH of them


def sweep(tree: Tree, beta: float, slots: Indices, pairs: Indices) -> tuple[int, int]:
    """As `walk.walk`, but the pairs may still have a blocker nearer to their second slot."""
    none = np.empty(0, np.int64)
    return _sweep(tree, beta, nearer_reach(beta), slots, none, none, pairs, _room(tree))


def sweep_back(
    tree: Tree, beta: float, starts: Indices, candidates: Indices, slots: Indices, pairs: Indices
) -> tuple[int, int]:
    """As `sweep`, where slot p has only the candidates from `starts[p]` up to `starts[p + 1]`."""
    return _sweep(tree, beta, nearer_reach(beta), slots, starts, candidates, pairs, _room(tree))


def _room(tree: Tree) -> Room:
    slots, columns = tree.points.shape
    shell, left = np.empty((2, slots), np.int64)
    return Room(empty_lanes(slots // WIDTH + 1), shell, left, empty_blocks(WIDTH, columns))


@kernel
def _sweep(
    tree: Tree,
    beta: float,
    reach: float,
    slots: Indices,
    starts: Indices,
    candidates: Indices,
    pairs: Indices,
    room: Room,
) -> tuple[int, int]:
    row, shell, left, block = room
    leaves, written = len(row) - 1, 0
    for done in range(len(slots)):
        if written + len(tree.rows) > len(pairs):
            return done, written
        p, count = slots[done], 0
        outer = _fill_row(tree, p, row)
        size = _fill_shell(row, 0.0, outer, shell)
        _sort_shell(row, shell, size)
        if len(starts):
            for place in range(starts[p], starts[p + 1]):
                left[count] = candidates[place]
                count += 1
        else:
            for leaf in range(p // WIDTH, leaves):
                c = load(row, leaf)
                alive = _unblocked(
                    tree,
                    tree.blocks,
                    leaf,
                    c,
                    (c < np.inf) & ~lanes_below(p + 1 - leaf * WIDTH),
                    row,
                    shell,
                    size,
                    beta,
                )
                while alive:
                    left[count] = leaf * WIDTH + first_lane(alive)
                    alive &= alive - 1
                    count += 1
            size = 0
        while count:
            kept, farthest = 0, 0.0
            for first in range(0, count, WIDTH):
                alive = lanes_below(count - first)
                if size:
                    for lane in range(min(WIDTH, count - first)):
                        put(block, lane, tree.points, left[first + lane])
                        row[leaves, lane] = _at(row, left[first + lane])
                    alive = _unblocked(tree, block, 0, load(row, leaves), alive, row, shell, size, beta)
                while alive:
                    q = left[first + first_lane(alive)]
                    alive &= alive - 1
                    if reach * _at(row, q) <= outer:
                        pairs[written, 0], pairs[written, 1] = p, q
                        written += 1
                    else:
                        left[kept] = q
                        kept += 1
                        farthest = max(farthest, reach * _at(row, q))
            count, size, growth = kept, 0, _SHELL_GROWTH
            while count and not size and outer < farthest:
                inner, outer = outer, min(outer * growth, farthest)
                size = _fill_shell(row, inner, outer, shell)
                growth *= growth
    return len(slots), written


@helper
def _at(row: Floats, slot: int) -> float:
    return float(row[slot // WIDTH, slot % WIDTH])


@helper
def _fill_row(tree: Tree, p: int, row: Floats) -> float:
    """Fill in the distances from p. Returns one that about two dozen points are within."""
    leaves = len(row) - 1
    least = spread(np.inf)
    for leaf in range(leaves):
        store(row, leaf, distances(tree.blocks, leaf, tree.points, p))
    row[p // WIDTH, p % WIDTH] = np.nan
    for leaf in range(leaves):
        least = smaller(load(row, leaf), least)
    store(row, leaves, least)
    median = np.inf
    for lane in range(WIDTH):
        bits, count = least <= row[leaves, lane], 0
        while bits:
            bits &= bits - 1
            count += 1
        if count >= WIDTH // 2:
            median = min(median, row[leaves, lane])
    return median


@helper
def _fill_shell(row: Floats, inner: float, outer: float, shell: Indices) -> int:
    size = 0
    for leaf in range(len(row) - 1):
        a = load(row, leaf)
        bits = a <= outer
        if bits:
            bits &= inner < a
        while bits:
            shell[size] = leaf * WIDTH + first_lane(bits)
            bits &= bits - 1
            size += 1
    return size


@helper
def _sort_shell(row: Floats, shell: Indices, size: int) -> None:
    """Nearest first, as those block most. Ties can make a shell huge, and then it is sorted in part."""
    for end in range(1, min(size, 2 * WIDTH)):
        witness, place = shell[end], end
        while place and _at(row, shell[place - 1]) > _at(row, witness):
            shell[place] = shell[place - 1]
            place -= 1
        shell[place] = witness


@helper
def _unblocked(
    tree: Tree, blocks: Floats, block: int, c: float, alive: int, row: Floats, shell: Indices, size: int, beta: float
) -> int:
    """The lanes of `alive` that no witness blocks."""
    for place in range(size):
        witness = shell[place]
        alive &= ~inside(_at(row, witness), distances(blocks, block, tree.points, witness), c, beta)
        if not alive:
            shell[place], shell[place // 2] = shell[place // 2], witness  # it is likely to block the next block too
            break
    return alive
