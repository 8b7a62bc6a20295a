"""A graph as bits, so that a dense one takes a bit for each pair, and a sparse one no more than a word for each edge.

It is a sparse (points, words) matrix. Bit b of a point's word w links it to the point w · WIDTH + b.
"""

from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.records import Integers
from lunecut.learning.skeleton.vectors import WIDTH, exact_kernel, lowest_bit

Bits: TypeAlias = csr_array


def as_bits(starts: Integers, ends: Integers, shape: tuple[int, int]) -> Bits:
    """Of links that all differ. `shape` counts the points that they may start and end at."""
    words = np.uint32(1) << (ends % WIDTH).astype(np.uint32)
    return csr_array((words, (starts, ends // WIDTH)), shape=(shape[0], -(-shape[1] // WIDTH)))


def link_count(bits: Bits) -> int:
    return int(np.bitwise_count(bits.data).sum())


def linked(bits: Bits, starts: Integers | None = None) -> csr_array:
    """A plain matrix of the links. With `starts`, the rows from each of these up to the next are united in one."""
    starts = np.arange(bits.shape[0] + 1) if starts is None else starts.astype(np.int64)
    size, width = len(starts) - 1, bits.shape[1]
    ends, found = np.zeros(size + 1, np.int64), np.empty(min(link_count(bits), size * width * WIDTH), np.int32)
    _unpack(*_arrays(bits), starts, np.zeros(width, np.int64), np.empty(width + 1, np.int64), ends, found)
    ends = ends.astype(np.int32) if len(found) < 2**31 else ends  # or scipy would widen the indices to match
    return csr_array((np.ones(ends[-1], bool), found[: ends[-1]], ends), shape=(size, width * WIDTH))


def turned(bits: Bits) -> Bits:
    """With every link the other way round."""
    shape = bits.shape[1] * WIDTH, -(-bits.shape[0] // WIDTH)
    rows, places, words = np.zeros((3, min(link_count(bits), shape[0] * shape[1])), np.uint32)
    size = _turn(*_arrays(bits), np.full(shape[0], -1), rows, places, words)
    return csr_array((words[:size], (rows[:size], places[:size])), shape=shape)


def _arrays(bits: Bits) -> tuple[Integers, Integers, Integers]:
    return bits.indptr.astype(np.int64), bits.indices.astype(np.int32, copy=False), bits.data


@exact_kernel
def _unpack(
    firsts: Integers,
    places: Integers,
    words: Integers,
    starts: Integers,
    union: Integers,
    met: Integers,
    ends: Integers,
    found: Integers,
) -> None:
    size = 0
    for group in range(len(starts) - 1):
        count = 0
        for entry in range(firsts[starts[group]], firsts[starts[group + 1]]):
            met[count] = place = places[entry]
            count += union[place] == 0
            union[place] |= words[entry]
        for turn in range(count):
            word, union[met[turn]] = union[met[turn]], 0
            while word:
                found[size] = met[turn] * WIDTH + lowest_bit(word)
                word &= word - 1
                size += 1
        ends[group + 1] = size


@exact_kernel
def _turn(
    firsts: Integers,
    places: Integers,
    words: Integers,
    latest: Integers,
    new_rows: Integers,
    new_places: Integers,
    new_words: Integers,
) -> int:
    """Fills the new entries and returns how many. `latest` is the one that each end was last given."""
    size = opened = 0
    for start in range(len(firsts) - 1):
        if start % WIDTH == 0:
            opened = size
        for entry in range(firsts[start], firsts[start + 1]):
            word = np.int64(words[entry])
            while word:
                end = places[entry] * WIDTH + lowest_bit(word)
                word &= word - 1
                if latest[end] < opened:
                    latest[end], new_rows[size], new_places[size] = size, end, start // WIDTH
                    size += 1
                new_words[latest[end]] |= 1 << start % WIDTH
    return size
