"""The exact skeleton in many dimensions, where the tree's boxes hide nothing.

Each point p gets its distances to all others. Its nearest points strike out most candidates q. The rest are gathered
into full blocks and tested against ever farther *shells* of points r, until none is near enough to be inside. Only an r
that could be nearer to p than to q is tried: see `region.nearer_reach`. So where that is less than `region.reach`, the
pairs that are left must be scanned again from their other end.
"""

from typing import NamedTuple

import numpy as np

from lunecut.records import Floats, Integers
from lunecut.skeleton.region import inside, nearer_reach
from lunecut.skeleton.tree import Tree
from lunecut.skeleton.vectors import (
    WIDTH,
    Vector,
    add_square,
    aligned_zeros,
    as_blocks,
    bit_count,
    broadcast,
    differing_bits,
    empty_blocks,
    helper,
    kernel,
    least_among,
    load,
    low_bits,
    lowest_bit,
    only_above,
    put,
    smaller,
    store,
)

_FIRST_TESTS = 10  # of p's nearest points, before the candidates are gathered
_WORTH_GATHERING = 3  # with no more of a block left than this, gathering them costs less than another test
_SHELL_GROWTH = 1.2  # in squared distance
_WORD = 52  # bits that a float holds without becoming a NaN
_WORTH_PACKING = 8  # a word of bits costs about as much as six columns


class Packed(NamedTuple):
    """The tree's points, with the columns that only say yes or no, as one-hot ones do, packed into words of bits."""

    points: Floats  # (slots, numbers + words)
    blocks: Floats
    numbers: int
    unit: float  # the squared distance that one differing bit adds


class _Scratch(NamedTuple):
    """One thread's working memory."""

    row: Floats  # (leaves + 1, WIDTH) squared distances from p, and one spare vector
    shell: Integers
    left: Integers  # the candidates that are still in doubt
    block: Floats  # WIDTH of them


def pack(tree: Tree) -> Packed:
    """Packs the columns of two values that have the commonest gap between them."""
    lower, upper = tree.boxes[0]
    gaps = upper - lower
    is_bit = ((tree.points == lower) | (tree.points == upper))[tree.rows >= 0].all(axis=0)
    found, counts = np.unique(gaps[is_bit], return_counts=True)
    if counts.max(initial=0) < _WORTH_PACKING:
        return Packed(tree.points, tree.blocks, len(gaps), 0.0)
    gap = found[counts.argmax()]
    is_bit &= gaps == gap
    bits = (tree.points == upper)[:, is_bit]
    parts = np.split(bits, range(_WORD, bits.shape[1], _WORD), axis=1)
    words = [(part @ (1 << np.arange(part.shape[1]))).view(np.float64) for part in parts]
    numbers = np.where(tree.rows < 0, np.nan, 0.0) if is_bit.all() else tree.points[:, ~is_bit]
    points = np.ascontiguousarray(np.column_stack([numbers, *words]))
    return Packed(points, as_blocks(points), points.shape[1] - len(words), float(gap * gap))


def edges_by_scan(
    table: Packed, beta: float, slots: Integers, pairs: Integers, *, among: tuple[Integers, Integers] | None = None
) -> tuple[int, int]:
    """As `edges_by_tree`, but a pair may still have a point inside that is nearer to its second slot.

    With `among` = (starts, candidates), slot p has only the candidates from `starts[p]` up to `starts[p + 1]`.
    """
    count, columns = table.points.shape
    shell, left = np.empty((2, count), np.int64)
    scratch = _Scratch(aligned_zeros(count // WIDTH + 1), shell, left, empty_blocks(WIDTH, columns))
    starts, candidates = among or (np.empty(0, np.int64), np.empty(0, np.int32))
    return _edges(table, beta, nearer_reach(beta), slots, starts, candidates, pairs, scratch)


@kernel
def _edges(
    table: Packed,
    beta: float,
    reach: float,
    slots: Integers,
    starts: Integers,
    candidates: Integers,
    pairs: Integers,
    scratch: _Scratch,
) -> tuple[int, int]:
    row, shell, left, _ = scratch
    written = 0
    for done in range(len(slots)):
        if written + len(left) > len(pairs):
            return done, written
        p = slots[done]
        inner, outer = _fill_row(table, p, row)
        size, beyond = _fill_shell(row, inner, outer, shell)
        _sort_shell(row, shell, size)
        if len(starts):
            count = starts[p + 1] - starts[p]
            for place in range(count):
                left[place] = candidates[starts[p] + place]
        else:
            count = _thin_later_slots(table, p, beta, min(size, _FIRST_TESTS), scratch)
        while count:  # every point nearer than `inner` has been tried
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
            count = _thin_gathered(table, beta, kept, size, scratch)
            inner, size = beyond, 0
    return len(slots), written


@helper
def _thin_later_slots(table: Packed, p: int, beta: float, size: int, scratch: _Scratch) -> int:
    """A first filter on the table's own blocks. Lists the slots after p that pass it, and returns how many."""
    row, shell, left, _ = scratch
    count = 0
    for leaf in range(p // WIDTH, len(row) - 1):
        c = load(row, leaf)
        alive = (c < np.inf) & ~low_bits(p + 1 - leaf * WIDTH)
        for place in range(size):
            alive &= ~inside(_at(row, shell[place]), _distances(table, table.blocks, leaf, shell[place]), c, beta)
            if bit_count(alive) <= _WORTH_GATHERING:
                shell[place], shell[place // 2] = shell[place // 2], shell[place]  # likely to serve the next leaf too
                break
        while alive:
            left[count] = leaf * WIDTH + lowest_bit(alive)
            alive &= alive - 1
            count += 1
    return count


@helper
def _thin_gathered(table: Packed, beta: float, count: int, size: int, scratch: _Scratch) -> int:
    """Drop the candidates that have a point of the shell inside their region. Returns how many are left."""
    row, shell, left, block = scratch
    kept, spare = 0, len(row) - 1
    for first in range(0, count, WIDTH):
        for entry in range(min(WIDTH, count - first)):
            put(block, entry, table.points, left[first + entry])
            row[spare, entry] = _at(row, left[first + entry])
        alive, c = low_bits(count - first), load(row, spare)
        for place in range(size):
            alive &= ~inside(_at(row, shell[place]), _distances(table, block, 0, shell[place]), c, beta)
            if not alive:
                shell[place], shell[place // 2] = shell[place // 2], shell[place]
                break
        while alive:
            left[kept] = left[first + lowest_bit(alive)]
            alive &= alive - 1
            kept += 1
    return kept


@helper
def _distances(table: Packed, blocks: Floats, block: int, p: int) -> Vector:
    """As `vectors.distances`, for packed points."""
    columns, total = table.points.shape[1], broadcast(0.0)
    for word in range(table.numbers, columns):
        total = total + differing_bits(table.points[p, word], load(blocks, block * columns + word))
    total = total * table.unit
    for column in range(table.numbers):
        total = add_square(total, table.points[p, column] - load(blocks, block * columns + column))
    return total


@helper
def _at(row: Floats, slot: int) -> float:
    return float(row[slot // WIDTH, slot % WIDTH])


@helper
def _fill_row(table: Packed, p: int, row: Floats) -> tuple[float, float]:
    """Fill in the distances from p. Returns the least, and one that about two dozen points are within."""
    spare, least = len(row) - 1, broadcast(np.inf)
    for leaf in range(spare):
        store(row, leaf, _distances(table, table.blocks, leaf, p))
        if leaf == p // WIDTH:
            row[leaf, p % WIDTH] = np.nan
        least = smaller(load(row, leaf), least)
    store(row, spare, least)
    median = np.inf
    for entry in range(WIDTH):
        if bit_count(least <= row[spare, entry]) >= WIDTH // 2:
            median = min(median, row[spare, entry])
    return row[spare, least_among(row, spare, low_bits(WIDTH))], median


@helper
def _fill_shell(row: Floats, inner: float, outer: float, shell: Integers) -> tuple[int, float]:
    """List the slots from `inner` to `outer`, both included. Returns how many, and the next distance beyond."""
    spare, size, beyond = len(row) - 1, 0, broadcast(np.inf)
    for leaf in range(spare):
        a = load(row, leaf)
        beyond = smaller(only_above(a, outer), beyond)
        bits = a <= outer
        if bits:
            bits &= inner <= a
        while bits:
            shell[size] = leaf * WIDTH + lowest_bit(bits)
            bits &= bits - 1
            size += 1
    store(row, spare, beyond)
    return size, row[spare, least_among(row, spare, low_bits(WIDTH))]


@helper
def _sort_shell(row: Floats, shell: Integers, size: int) -> None:
    """Nearest first, as those strike out most. Ties can make a shell huge, and then it is sorted in part."""
    for end in range(1, min(size, 2 * WIDTH)):
        slot, place = shell[end], end
        while place and _at(row, shell[place - 1]) > _at(row, slot):
            shell[place] = shell[place - 1]
            place -= 1
        shell[place] = slot
