"""Free text counts as the set of its words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from lunecut.core.records import Floats, Integers

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Chinese characters
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# \w alone breaks at the vowel signs of Indic scripts.
_WORD = re.compile(r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]+")
_ASCII_WORDS = re.sub(rb"\W", b" ", bytes(range(256)).lower())
LONGEST_WORD = 40  # a longer run of letters is a token or a key
MAX_WORDS = 50_000


def words_of(text: str) -> set[str]:
    """Runs of letters and digits, in lower case. In a script without spaces, each pair of characters is a word."""
    if text.isascii():  # a quarter of the time
        return set(text.encode().translate(_ASCII_WORDS).decode().split())
    text = unicodedata.normalize("NFKC", text).casefold()
    pairs = {run[start : start + 2] for run in _UNSPACED_RUN.findall(text) for start in range(max(len(run) - 1, 1))}
    return pairs.union(_WORD.findall(_UNSPACED_RUN.sub(" ", text)))


def vocabulary(texts: Iterable[str]) -> list[str]:
    """The words that two of these different texts share, commonest first. One text alone teaches nothing of a word."""
    counts = Counter(word for text in texts for word in words_of(text))
    ranked = sorted((-count, word) for word, count in counts.items() if count > 1 and len(word) <= LONGEST_WORD)
    return [word for _, word in ranked[:MAX_WORDS]]


class Bags:
    """Texts as the known words in them, laid out as the rows of a sparse matrix.

    Each word of a text that has n different words, known or not, counts 1 / √n.
    """

    def __init__(self, texts: Sequence[str], known: Mapping[str, int]) -> None:
        self.texts = texts
        words: list[int] = []
        ends, sizes = [0], []
        for text in texts:
            found = words_of(text)
            words += sorted([known[word] for word in found if word in known])
            ends.append(len(words))
            sizes.append(len(found) or 1)
        self.words, self.ends, self.weights = np.array(words, np.intp), np.array(ends), np.power(sizes, -0.5)

    def of(self, cells: Floats) -> tuple[Integers, Integers, Floats]:
        """For each known word of each cell: the cell's place, the word, and what it counts."""
        places = np.flatnonzero(cells >= 0)
        bags = cells[places].astype(np.intp)
        starts = self.ends[bags]
        lengths = self.ends[bags + 1] - starts
        entries = np.arange(lengths.sum()) + np.repeat(starts + lengths - lengths.cumsum(), lengths)
        return places.repeat(lengths), self.words[entries], self.weights[bags].repeat(lengths)


class RawWithTexts(np.ndarray[Any, np.dtype[np.float64]]):
    """A raw matrix in which the cells of a text feature index its `bags`. Any selection of its rows keeps them."""

    bags: Mapping[int, Bags]

    @classmethod
    def of(cls, raw: Floats, bags: Mapping[int, Bags]) -> Self:
        joined = raw.view(cls)
        joined.bags = bags
        return joined

    def __array_finalize__(self, source: Any) -> None:
        self.bags = getattr(source, "bags", {})


def bags_in(raw: Floats) -> Mapping[int, Bags]:
    """By the index of the feature."""
    return raw.bags if isinstance(raw, RawWithTexts) else {}


def with_bags(raw: Floats, bags: Mapping[int, Bags]) -> Floats:
    return RawWithTexts.of(raw, bags) if bags else raw
