"""Free text counts as the set of its words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from lunecut.core.records import Floats, Integers

Cutting: TypeAlias = Literal["words", "symbols", "code"]
"""`words` is that of 0.2.0. `symbols` adds emoji and more scripts, and `code` the parts of a text without spaces."""

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Chinese characters
# Also Tibetan, Burmese, Khmer, the Tai scripts, Balinese, Javanese, Yi, and rare Chinese characters.
ALL_UNSPACED = (
    UNSPACED + "\u0f00-\u109f\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1b7f\ua000-\ua4cf\ua980-\uaadf\U00020000-\U0003ffff"
)
_ANY_UNSPACED_RUN = re.compile(f"[{ALL_UNSPACED}]+")
_SYMBOL = re.compile(r"[\U0001f1e6-\U0001f1ff]{2}|[^\w\s\x00-\x7f]")  # a flag is two characters
_PARTED = re.compile(rf"[ {ALL_UNSPACED}]|[^\w\x00-\x7f]")  # what shows where words end, or is one itself
_RUN = re.compile(r"[^\W\d_]+|\d+|\S")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# \w alone breaks at the vowel signs of Indic scripts.
_WORD = re.compile(r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]+")
_ASCII_WORDS = re.sub(rb"\W", b" ", bytes(range(256)).lower())
LONGEST_WORD = 40  # a longer run of letters is a token or a key
MAX_WORDS = 50_000
LONGEST_RUN = 6
LONGEST_CODE = 24  # beyond this, a character's place says little
SAMPLE_TEXTS = 2_000


def words_of(text: str, cutting: Cutting = "words") -> set[str]:
    """Runs of letters and digits, in lower case. In a script without spaces, each pair of characters is a word."""
    if cutting == "code":
        return words_of(text, "symbols") | _parts_of_code(text.strip().casefold())
    if text.isascii():  # a quarter of the time
        return set(text.encode().translate(_ASCII_WORDS).decode().split())
    text = unicodedata.normalize("NFKC", text).casefold()
    runs = _UNSPACED_RUN if cutting == "words" else _ANY_UNSPACED_RUN
    words = {run[start : start + 2] for run in runs.findall(text) for start in range(max(len(run) - 1, 1))}
    if cutting == "symbols":
        words.update(
            sign for sign in _SYMBOL.findall(text) if unicodedata.category(sign[0]) in ("So", "Sm", "Sc", "Cn")
        )
    return words.union(_WORD.findall(runs.sub(" ", text)))


def _parts_of_code(text: str) -> set[str]:
    """Its runs of letters or digits and its signs, how it starts and ends, and each character in its place: `··7`.

    A long run of letters is several words without spaces, so each few of those letters count too.
    """
    ends = {part for size in range(1, min(len(text), 5)) for part in (text[:size] + "…", "…" + text[-size:])}
    placed = ("·" * place + text[place] for place in range(1, len(text))) if len(text) <= LONGEST_CODE else ()
    runs, size = _RUN.findall(text), 3 if text.isascii() else 2
    long = [run for run in runs if run.isalpha() and len(run) > LONGEST_RUN]
    return ends.union(runs, placed, (f"…{run[at : at + size]}…" for run in long for at in range(len(run) - size + 1)))


def cutting_for(texts: Sequence[str]) -> Cutting:
    """Different texts are codes if they have no spaces, and whole words leave much of them unshared."""
    sample = sorted(texts)[:: 1 + len(texts) // SAMPLE_TEXTS]
    if sum(bool(_PARTED.search(text.strip())) for text in sample) >= len(sample) / 2:
        return "symbols"
    counts = Counter(word for text in sample for word in words_of(text))
    shared = sum(count for count in counts.values() if count > 1)
    return "symbols" if shared > max(0.9 * counts.total(), len(sample)) else "code"


def vocabulary(texts: Iterable[str], cutting: Cutting = "words") -> list[str]:
    """The words that two of these different texts share, commonest first. One text alone teaches nothing of a word."""
    counts = Counter(word for text in texts for word in words_of(text, cutting))
    ranked = sorted((-count, word) for word, count in counts.items() if count > 1 and len(word) <= LONGEST_WORD)
    return [word for _, word in ranked[:MAX_WORDS]]


class Bags:
    """Texts as the known words in them, laid out as the rows of a sparse matrix.

    Each word of a text that has n different words, known or not, counts 1 / √n.
    """

    def __init__(self, texts: Sequence[str], known: Mapping[str, int], cutting: Cutting = "words") -> None:
        self.texts = texts
        words: list[int] = []
        ends, sizes = [0], []
        for text in texts:
            found = words_of(text, cutting)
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
