"""Thousands of short texts, read where they stand in a body. A Python string for each would cost more than the walk."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.meaning import Meaning

Words: TypeAlias = NDArray[np.uint64]
LONGEST = 64  # bytes of a token that is looked up. A longer one is decoded every time
PADDING = b" " * LONGEST  # after a source, so that the last token's window fits
SLOTS_A_CATEGORY, SLOT_BITS = 16, range(14, 18)  # few tokens share a slot, and a table stays under 10 MB
MIXERS = np.random.default_rng(0).integers(2**64, size=LONGEST // 8, dtype=np.uint64) | np.uint64(1)


class Tokens(NamedTuple):
    """Cells as they were sent, each with its quotes or its length, so that none is the beginning of another."""

    source: bytes
    starts: Integers
    sizes: Integers
    keys: Words
    """(tokens, words): their first bytes, filled up with ones."""
    decode: Callable[[list[bytes]], list[Any]]

    def cells(self, chosen: Integers) -> list[Any]:
        starts, source = self.starts[chosen], self.source
        ends = starts + self.sizes[chosen]
        return self.decode([source[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)])


def windows(buffer: bytes | bytearray, size: int) -> NDArray[np.void]:
    """A view of `size` bytes from each place in the buffer."""
    return np.ndarray(len(buffer) - size + 1, f"V{size}", buffer, 0, (1,))


def read_windows(buffer: bytes | bytearray, starts: Integers, sizes: Integers) -> tuple[Words, Words]:
    """(tokens, words), twice: the bytes from each start, and ones in those of them that are past the token's end."""
    size = min(max(1 << (int(sizes.max(initial=1)) - 1).bit_length(), 8), LONGEST)
    words = windows(buffer, size)[starts].view(np.uint64).reshape(-1, size // 8)
    return words, _past_end(size).take(sizes, axis=0, mode="clip")


@cache
def _past_end(size: int) -> Words:
    return np.triu(np.full((size + 1, size), 255, np.uint8)).view(np.uint64)


class TokenTable:
    """Remembers what each token meant to each feature. A slot holds the last token that fell on it."""

    def __init__(self, meanings: Sequence[Meaning], words: int) -> None:
        self.readers = [meaning.try_cell for meaning in meanings]
        categories = sum(len(meaning.feature.categories) for meaning in meanings)
        bits = min(max((SLOTS_A_CATEGORY * categories).bit_length(), SLOT_BITS[0]), SLOT_BITS[-1])
        self.shift, self.mixers = np.uint64(64 - bits), MIXERS[:words]
        self.values = np.zeros(2**bits + len(meanings))
        self.keys = np.zeros((len(self.values), words), np.uint64)

    def read(self, tokens: Tokens, features: Integers) -> Floats:
        """Each token as a cell of its feature, or infinity if it is refused."""
        keys = tokens.keys
        hashes = keys[:, 0] * self.mixers[0]
        for word in range(1, len(self.mixers)):
            hashes += keys[:, word] * self.mixers[word]
        hashes >>= self.shift
        slots = hashes.view(np.int64)
        slots += features  # so a token that is found in its slot was put there by the same feature
        values: Floats = self.values.take(slots)
        if len(differing := (self.keys.take(slots, axis=0) != keys).ravel().nonzero()[0]):
            new, readers = differing // len(self.mixers), self.readers
            new = new[np.append(True, new[1:] != new[:-1])]
            cells = zip(features[new].tolist(), tokens.cells(new), strict=True)
            values[new] = [readers[feature](cell) for feature, cell in cells]
            new = new[tokens.sizes[new] <= LONGEST]
            self.values[slots[new]], self.keys[slots[new]] = values[new], keys[new]
        return values
