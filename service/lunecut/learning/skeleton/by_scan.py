"""The exact skeleton in many dimensions, where the tree's boxes hide nothing.

Each point p gets its distances to all others. Its nearest points strike out most candidates q. The rest are tested
against the other points r, a block at a time and nearest first, until none is near enough to be inside. Only an r that
could be nearer to p than to q is tried: see `region.nearer_reach`. So where that is less than `region.reach`, the pairs
that are left must be scanned again from their other end.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from lunecut.core.records import Floats, Integers
from lunecut.learning.skeleton.bits import Bits
from lunecut.learning.skeleton.region import inside, nearer_reach
from lunecut.learning.skeleton.tree import Tree
from lunecut.learning.skeleton.vectors import (
    WIDTH,
    Vector,
    add_square,
    aligned_zeros,
    as_blocks,
    as_floats,
    bit_count,
    broadcast,
    empty_blocks,
    exact_kernel,
    helper,
    least_among,
    load,
    load_bytes,
    low_bits,
    lowest_bit,
    only_above,
    smaller,
    store,
)

Bytes: TypeAlias = NDArray[np.int8]
Slots: TypeAlias = NDArray[np.uint32]  # unsigned indices need no wrapping

_FIRST_TESTS = 10  # of p's nearest points, on whole blocks of candidates
_FEW_LEFT = 1  # with no more of a block left than this, they cost less one by one
_SHELL_GROWTH = 1.5  # in squared distance. Points are put in order one such shell around p at a time.
_BUCKETS = 64  # into which a shell is sorted
_MIN_FLAGS = 8  # their fixed cost is that of a few columns
_MAX_SET_FLAGS = 127  # a byte counts them


class ScanPoints(NamedTuple):
    """The tree's points, as numbers and *flags*: columns of two values, as one-hot ones are, and mostly unset.

    Two points differ in set(p) + set(r) − 2 · (set in both) flags, which takes one addition for each flag that p has.
    """

    numbers: Floats  # (slots, columns)
    number_blocks: Floats
    flags: Slots  # (slots, most set): the rows of a flag block that each point sets, padded with 1
    counts: Floats  # (slots,): how many it sets
    flag_blocks: Bytes  # (leaves · rows, WIDTH): row 0 is `counts`, row 1 is zeros, and a set flag is −2
    unit: float  # the squared distance that one differing flag adds, or 0 if there are no flags


class _Scratch(NamedTuple):
    """One thread's working memory."""

    row: Floats  # (leaves + 1, WIDTH) squared distances from p, and one spare vector
    shell: Slots
    unsorted: Slots
    buckets: Integers
    left: Slots  # the candidates that are still in doubt
    numbers: Floats  # one block of the shell
    flags: Bytes


def as_scan_points(tree: Tree) -> ScanPoints:
    """The flags are the two-valued columns that have the commonest gap between their values."""
    lower, upper = tree.boxes[0]
    slots, gaps, is_upper = len(tree.rows), upper - lower, tree.points == upper
    is_flag = (is_upper | (tree.points == lower))[tree.rows >= 0].all(axis=0)
    found, sizes = np.unique(np.append(gaps[is_flag], 0.0), return_counts=True)
    gap = found[sizes.argmax()]
    is_flag &= gaps == gap
    is_set = is_upper[:, is_flag]
    counts = is_set.sum(axis=1)
    if is_flag.sum() < _MIN_FLAGS or counts.max() > _MAX_SET_FLAGS:
        flags, flag_blocks = np.ones((slots, 0), np.uint32), np.zeros((0, WIDTH), np.int8)
        return ScanPoints(tree.points, tree.blocks, flags, np.zeros(slots), flag_blocks, 0.0)
    # An empty slot needs a number to be NaN in.
    numbers = np.where(tree.rows[:, None] < 0, np.nan, 0.0) if is_flag.all() else tree.points.compress(~is_flag, axis=1)
    flags = np.ones((slots, counts.max()), np.uint32)
    flags[np.arange(counts.max()) < counts[:, None]] = np.nonzero(is_set)[1] + 2
    rows = np.column_stack([counts, np.zeros(slots), -2 * is_set.view(np.int8)]).astype(np.int8)
    flag_blocks = rows.reshape(-1, WIDTH, rows.shape[1]).transpose(0, 2, 1).copy().reshape(-1, WIDTH)
    return ScanPoints(numbers, as_blocks(numbers), flags, counts.astype(np.float64), flag_blocks, float(gap * gap))


def edges_by_scan(table: ScanPoints, beta: float, slots: Integers, among: Bits | None = None) -> Bits:
    """As `edges_by_tree`, but a pair may still have a point inside that is nearer to its second slot.

    The candidates are the later slots, or those that `among` links each slot to.
    """
    leaves = len(table.numbers) // WIDTH
    shell, unsorted, left = np.empty((3, leaves * WIDTH), np.uint32)
    block = empty_blocks(WIDTH, table.numbers.shape[1]), np.zeros((len(table.flag_blocks) // leaves, WIDTH), np.int8)
    scratch = _Scratch(aligned_zeros(leaves + 1), shell, unsorted, np.empty(_BUCKETS + 1, np.int64), left, *block)
    if among is None:
        words = (2**WIDTH - (1 << (slots[:, None] + 1 - WIDTH * np.arange(leaves)).clip(0, WIDTH))).astype(np.uint32)
        words[np.isnan(table.numbers[slots, 0])] = 0
    else:
        words = among[slots].toarray()
    _strike(table, beta, nearer_reach(beta), slots, np.flatnonzero(words.any(axis=1)), words, scratch)
    return csr_array(words)


@exact_kernel
def _strike(
    table: ScanPoints, beta: float, reach: float, slots: Integers, tasks: Integers, words: Slots, scratch: _Scratch
) -> None:
    """Clears the bits of the candidates that have a point inside."""
    row, shell, left = scratch.row, scratch.shell, scratch.left
    spare = len(row) - 1
    for task in tasks:
        p = slots[task]
        reached, outer = _fill_row(table, p, scratch)  # every point nearer than `reached` has been tried
        size, beyond, slack = _fill_shell(reached, outer, scratch)
        tests = min(size, _FIRST_TESTS)
        tested = _at(row, shell[tests]) - slack if tests < size else beyond
        count = _first_tests(table, beta, reach, tests, tested, words[task], scratch)
        first, needed = 0, np.inf  # the shell's next place, and how far the points must be tried for those left
        while count:
            stop = min(first + WIDTH, size) if needed > reached else first
            _gather(table, first, stop, scratch)
            kept, needed = 0, 0.0
            for place in range(count):
                q = left[place]
                c = _at(row, q)
                if reach * c <= reached:
                    words[task, q // WIDTH] |= 1 << q % WIDTH
                else:
                    b = _distances(table, scratch.numbers, scratch.flags, 0, len(scratch.flags), q)
                    is_open = not inside(b, load(row, spare), c, beta)  # the test is symmetric, and NaN goes second
                    left[kept], needed = q, max(needed, reach * c if is_open else 0.0)
                    kept += is_open
            count, first = kept, stop
            reached = max(reached, _at(row, shell[first]) - slack) if first < size else beyond
            if first == size and needed > reached:
                size, beyond, slack = _fill_shell(reached, min(reached * _SHELL_GROWTH, needed), scratch)
                first = 0


@helper
def _first_tests(
    table: ScanPoints, beta: float, reach: float, tests: int, tested: float, words: Slots, scratch: _Scratch
) -> int:
    """Tries the shell's first points, which are all those nearer than `tested`, on whole blocks of candidates.

    Those that are then sure keep their bits. Those still in doubt are listed in `left`, and their number is returned.
    """
    row, shell, count = scratch.row, scratch.shell, 0
    for leaf in range(len(words)):
        alive, place = (load(row, leaf) < np.inf) & np.int64(words[leaf]), 0
        while place < tests and bit_count(alive) > _FEW_LEFT:
            b = _distances(table, table.number_blocks, table.flag_blocks, leaf, len(scratch.flags), shell[place])
            alive &= ~inside(_at(row, shell[place]), b, load(row, leaf), beta)
            if bit_count(alive) <= _FEW_LEFT:
                shell[place], shell[place // 2] = shell[place // 2], shell[place]  # likely to serve the next leaf too
            place += 1
        words[leaf] = sure = alive & (load(row, leaf) * reach <= tested) if place == tests else 0
        alive &= ~sure
        while alive:
            scratch.left[count] = leaf * WIDTH + lowest_bit(alive)
            alive &= alive - 1
            count += 1
    return count


@helper
def _distances(table: ScanPoints, numbers: Floats, flags: Bytes, block: int, height: int, p: int) -> Vector:
    """Squared distances from p to a block, whose flags take `height` rows."""
    columns, total = table.numbers.shape[1], broadcast(0.0)
    if height:
        differing = load_bytes(flags, block * height)
        for place in range(table.flags.shape[1]):
            differing = differing + load_bytes(flags, block * height + table.flags[p, place])
        total = (as_floats(differing) + table.counts[p]) * table.unit
    for column in range(columns):
        total = add_square(total, table.numbers[p, column] - load(numbers, block * columns + column))
    return total


@helper
def _gather(table: ScanPoints, first: int, stop: int, scratch: _Scratch) -> None:
    """Makes a block of this part of the shell. Its distances from p go in the spare vector."""
    row, flags, spare = scratch.row, scratch.flags, len(scratch.row) - 1
    store(row, spare, broadcast(np.nan))
    for flag in range(len(flags)):
        for entry in range(WIDTH):
            flags[flag, entry] = 0
    for entry in range(stop - first):
        r = scratch.shell[first + entry]
        row[spare, entry] = _at(row, r)
        for column in range(table.numbers.shape[1]):
            scratch.numbers[column, entry] = table.numbers[r, column]
        if len(flags):
            for place in range(table.flags.shape[1]):
                flags[table.flags[r, place], entry] = -2
            flags[0, entry], flags[1, entry] = table.counts[r], 0


@helper
def _at(row: Floats, slot: int) -> float:
    return float(row[slot // WIDTH, slot % WIDTH])


@helper
def _fill_row(table: ScanPoints, p: int, scratch: _Scratch) -> tuple[float, float]:
    """Fill in the distances from p. Returns the least, and one that about two dozen points are within."""
    row = scratch.row
    spare, least = len(row) - 1, broadcast(np.inf)
    for leaf in range(spare):
        store(row, leaf, _distances(table, table.number_blocks, table.flag_blocks, leaf, len(scratch.flags), p))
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
def _fill_shell(inner: float, outer: float, scratch: _Scratch) -> tuple[int, float, float]:
    """Lists the slots from `inner` to `outer`, both included, nearest first but for a slack.

    Returns how many, the next distance beyond, and the slack.
    """
    row, unsorted, buckets = scratch.row, scratch.unsorted, scratch.buckets
    spare, size, beyond = len(row) - 1, 0, broadcast(np.inf)
    for leaf in range(spare):
        a = load(row, leaf)
        beyond = smaller(only_above(a, outer), beyond)
        bits = a <= outer
        if bits:
            bits &= inner <= a
        while bits:
            unsorted[size] = leaf * WIDTH + lowest_bit(bits)
            bits &= bits - 1
            size += 1
    slack = (outer - inner) / (_BUCKETS - 1) + 1e-300  # never 0
    scale = 1 / slack
    for bucket in range(_BUCKETS + 1):
        buckets[bucket] = 0
    for place in range(size):
        buckets[int((_at(row, unsorted[place]) - inner) * scale) + 1] += 1
    for bucket in range(_BUCKETS):
        buckets[bucket + 1] += buckets[bucket]
    for place in range(size):
        bucket = int((_at(row, unsorted[place]) - inner) * scale)
        scratch.shell[buckets[bucket]] = unsorted[place]
        buckets[bucket] += 1
    store(row, spare, beyond)
    return size, row[spare, least_among(row, spare, low_bits(WIDTH))], slack
