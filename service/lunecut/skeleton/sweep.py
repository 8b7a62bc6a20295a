"""The whole skeleton in many dimensions, where boxes hide nothing.

Each point p gets its distances to all others, one row at a time. Its nearest points strike out most candidates. The
rest are packed into full blocks and meet ever farther shells of witnesses, until none is near enough to block them.
Only the witnesses that could be nearer to p than to the candidate are tried: see `region.nearer_reach`. So where
that is less than `region.reach`, the pairs that are left must be swept again from their other end.
"""

from typing import NamedTuple

import numpy as np

from lunecut.skeleton.blocks import distances, empty_blocks, lanes_below, least_lane, put
from lunecut.skeleton.compiled import Floats, Indices, helper, kernel
from lunecut.skeleton.lanes import WIDTH, empty_lanes, first_lane, lane_count, load, only_above, smaller, spread, store
from lunecut.skeleton.region import inside, nearer_reach
from lunecut.skeleton.tree import Tree

_FIRST_WITNESSES = 10
_WORTH_PACKING = 3  # with no more lanes alive than this, packing them costs less than another witness
_SHELL_GROWTH = 1.2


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
    row, shell, left, _ = room
    written = 0
    for done in range(len(slots)):
        if written + len(tree.rows) > len(pairs):
            return done, written
        p = slots[done]
        inner, outer = _fill_row(tree, p, row)
        size, beyond = _fill_shell(row, inner, outer, shell)
        _sort_shell(row, shell, size)
        if len(starts):
            count = starts[p + 1] - starts[p]
            for place in range(count):
                left[place] = candidates[starts[p] + place]
        else:
            count = _thin_later_slots(tree, p, beta, min(size, _FIRST_WITNESSES), room)
        while count:  # every witness nearer than `inner` has been tried
            kept, needed = 0, 0.0
            for place in range(count):
                q = left[place]
                limit = reach * _at(row, q)
                settled = limit <= inner
                pairs[written, 0], pairs[written, 1], left[kept] = p, q, q
                written += settled
                kept += not settled
                needed = max(needed, limit)
            if kept and not size:
                size, beyond = _fill_shell(row, inner, min(inner * _SHELL_GROWTH, needed), shell)
            count = _thin_packed(tree, beta, kept, size, room)
            inner, size = beyond, 0
    return len(slots), written


@helper
def _thin_later_slots(tree: Tree, p: int, beta: float, size: int, room: Room) -> int:
    """A first filter on the tree's own blocks. Lists the slots after p that pass it, and returns how many."""
    row, shell, left, _ = room
    count = 0
    for leaf in range(p // WIDTH, len(row) - 1):
        c = load(row, leaf)
        alive = (c < np.inf) & ~lanes_below(p + 1 - leaf * WIDTH)
        for place in range(size):
            alive &= ~inside(_at(row, shell[place]), distances(tree.blocks, leaf, tree.points, shell[place]), c, beta)
            if lane_count(alive) <= _WORTH_PACKING:
                shell[place], shell[place // 2] = shell[place // 2], shell[place]  # likely to block the next leaf too
                break
        while alive:
            left[count] = leaf * WIDTH + first_lane(alive)
            alive &= alive - 1
            count += 1
    return count


@helper
def _thin_packed(tree: Tree, beta: float, count: int, size: int, room: Room) -> int:
    """Drop the candidates that a witness in the shell blocks. Returns how many are left."""
    row, shell, left, block = room
    kept, spare = 0, len(row) - 1
    for first in range(0, count, WIDTH):
        for lane in range(min(WIDTH, count - first)):
            put(block, lane, tree.points, left[first + lane])
            row[spare, lane] = _at(row, left[first + lane])
        alive, c = lanes_below(count - first), load(row, spare)
        for place in range(size):
            alive &= ~inside(_at(row, shell[place]), distances(block, 0, tree.points, shell[place]), c, beta)
            if not alive:
                shell[place], shell[place // 2] = shell[place // 2], shell[place]
                break
        while alive:
            left[kept] = left[first + first_lane(alive)]
            alive &= alive - 1
            kept += 1
    return kept


@helper
def _at(row: Floats, slot: int) -> float:
    return float(row[slot // WIDTH, slot % WIDTH])


@helper
def _fill_row(tree: Tree, p: int, row: Floats) -> tuple[float, float]:
    """Fill in the distances from p. Returns the least, and one that about two dozen points are within."""
    spare, least = len(row) - 1, spread(np.inf)
    for leaf in range(spare):
        store(row, leaf, distances(tree.blocks, leaf, tree.points, p))
        if leaf == p // WIDTH:
            row[leaf, p % WIDTH] = np.nan
        least = smaller(load(row, leaf), least)
    store(row, spare, least)
    median = np.inf
    for lane in range(WIDTH):
        if lane_count(least <= row[spare, lane]) >= WIDTH // 2:
            median = min(median, row[spare, lane])
    return row[spare, least_lane(row, spare, lanes_below(WIDTH))], median


@helper
def _fill_shell(row: Floats, inner: float, outer: float, shell: Indices) -> tuple[int, float]:
    """List the slots from `inner` to `outer`, both included. Returns how many, and the next distance beyond."""
    spare, size, beyond = len(row) - 1, 0, spread(np.inf)
    for leaf in range(spare):
        a = load(row, leaf)
        beyond = smaller(only_above(a, outer), beyond)
        bits = a <= outer
        if bits:
            bits &= inner <= a
        while bits:
            shell[size] = leaf * WIDTH + first_lane(bits)
            bits &= bits - 1
            size += 1
    store(row, spare, beyond)
    return size, row[spare, least_lane(row, spare, lanes_below(WIDTH))]


@helper
def _sort_shell(row: Floats, shell: Indices, size: int) -> None:
    """Nearest first, as those block most. Ties can make a shell huge, and then it is sorted in part."""
    for end in range(1, min(size, 2 * WIDTH)):
        witness, place = shell[end], end
        while place and _at(row, shell[place - 1]) > _at(row, witness):
            shell[place] = shell[place - 1]
            place -= 1
        shell[place] = witness
