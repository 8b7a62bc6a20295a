"""Long JSON arrays of cells, read without making a Python object for each.

simdjson can turn an array into a buffer of numbers, but only if it holds nothing else. So each string, null, true and
false is first overwritten with a 0, and kept as a token. Whatever is unusual or wrong is left to the general reader.
"""

from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import simdjson

from lunecut.core.records import Floats, Integers
from lunecut.serving.readers.tokens import LONGEST, PADDING, Tokens, Words, read_windows, windows

QUOTE, COMMA, BRACKET, BACKSLASH = b'",[\\'
LITERALS = (b"null", b"true", b"false")
BLANK = b" 0"  # then spaces. The first space keeps `-null` from becoming a number

_parser = simdjson.Parser()  # which keeps its buffers from request to request


class JsonCells(NamedTuple):
    numbers: Floats
    """Every cell in the order sent, with 0 for a token."""
    gaps: Integers | None
    """The places of the nulls among them."""
    tokens: list[tuple[Tokens, Integers]]
    """The other cells that are no numbers, with their places."""


def read_json_cells(source: bytes, width: int | None) -> JsonCells | None:
    """Of an array of plain values, or with a `width` an array of arrays that each hold so many."""
    is_plain = not (QUOTE in source or any(literal[0] in source for literal in LITERALS))
    text, found = (source, []) if is_plain else _without_tokens(source + PADDING)
    if text is None or (numbers := _numbers(text, width)) is None:
        return None
    if is_plain:
        return JsonCells(numbers, None, [])
    commas, gaps, tokens = _Commas(text), None, []
    for each in found:
        if isinstance(each, Tokens):
            tokens.append((each, commas.before(each.starts)))
        else:
            gaps = commas.before(each)
    return JsonCells(numbers, gaps, tokens)


def _without_tokens(source: bytes) -> tuple[bytearray | None, list[Tokens | Integers]]:
    """The text with a 0 for each token, and the tokens. Of the nulls, only where they start."""
    text, found = bytearray(source), list[Tokens | Integers]()
    characters = np.frombuffer(text, np.uint8)
    if QUOTE in source:
        quotes = (characters == QUOTE).nonzero()[0]
        if len(quotes) % 2 or (BACKSLASH in source and b'\\"' in source):
            return None, []
        starts = quotes[::2].copy()
        found.append(_take(source, text, starts, quotes[1::2] - starts + 1))
    for literal in LITERALS:
        if literal[0] in text:
            starts, window = (characters == literal[0]).nonzero()[0], windows(text, len(literal))
            if window[starts].tobytes() != literal * len(starts):
                return None, []
            if literal == b"null":
                window[starts] = BLANK.ljust(len(literal))
                found.append(starts)
            else:
                found.append(_take(source, text, starts, np.full(len(starts), len(literal))))
    return text, found


def _take(source: bytes, text: bytearray, starts: Integers, sizes: Integers) -> Tokens:
    words, past_end = read_windows(text, starts, sizes)
    size, keys = words.shape[1] * 8, words | past_end
    words &= past_end
    words |= _blanks(size).take(sizes, axis=0, mode="clip")
    # A window may reach over later tokens, but theirs are written after it.
    windows(text, size)[starts] = words.view(f"V{size}").ravel()
    if size == LONGEST:
        for start, whole in zip(starts[sizes > size].tolist(), sizes[sizes > size].tolist(), strict=True):
            text[start : start + whole] = BLANK.ljust(whole)
    return Tokens(source, starts, sizes, keys, _decode)


@cache
def _blanks(size: int) -> Words:
    return np.tril(np.tile(np.frombuffer(BLANK.ljust(size), np.uint8), (size + 1, 1)), -1).view(np.uint64)


def _decode(tokens: list[bytes]) -> list[Any]:
    return msgspec.json.decode(b"[%b]" % b",".join(tokens), type=list)


def _numbers(text: bytes | bytearray, width: int | None) -> Floats | None:
    try:
        array: Any = _parser.parse(text)
        numbers = np.frombuffer(array.as_buffer(of_type="d"))  # however deeply they are nested
        if width is None:
            return numbers if text.find(BRACKET) == text.rfind(BRACKET) else None
        is_even = set(map(len, array)) == {width}
    except (ValueError, TypeError, AttributeError, RuntimeError):
        return None
    return numbers if is_even and np.count_nonzero(np.frombuffer(text, np.uint8) == BRACKET) == len(array) + 1 else None


class _Commas:
    """A cell's place is the number of commas before it. They are held as bits, with a running count for each 64."""

    def __init__(self, text: bytes | bytearray) -> None:
        bits = np.packbits(np.frombuffer(text, np.uint8) == COMMA, bitorder="little").tobytes()
        self.bits = np.frombuffer(bits + bytes(-len(bits) % 8), "<u8")
        self.counts = np.bitwise_count(self.bits).astype(np.int64).cumsum()

    def before(self, positions: Integers) -> Integers:
        words = positions >> 6
        later = self.bits.take(words)
        later >>= (positions & 63).view(np.uint64)
        places: Integers = self.counts.take(words)
        places -= np.bitwise_count(later)
        return places
