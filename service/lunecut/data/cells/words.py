"""Free text counts as the set of its words, of its pairs of words, and of the parts of words that are new."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse, pairwise
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from lunecut.core.records import Floats, Integers

Cutting: TypeAlias = Literal["words", "symbols", "phrases", "code"]
"""`words` is that of 0.2.0. `symbols` adds emoji and more scripts, and suits a list of tags. To that, `phrases` adds
pairs and parts of words, and `code` the parts of a text without spaces."""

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
MAX_WORDS, MAX_PAIRS, MAX_PARTS = 50_000, 25_000, 25_000
PAIRED_WORDS = 2**20  # among which pairs are looked for. Most pairs are met once, and each takes 100 bytes
LONGEST_PART = 4  # a word's start or end counts as a character. Longer parts added nothing on public tables
LONGEST_RUN = 6
LONGEST_CODE = 24  # beyond this, a character's place says little
SAMPLE_TEXTS = 2_000


def words_of(text: str, cutting: Cutting = "words") -> set[str]:
    """Runs of letters and digits, in lower case. In a script without spaces, each two characters are a word."""
    return _cut(text, cutting)[0]


def _cut(text: str, cutting: Cutting) -> tuple[set[str], list[str]]:
    """The different words, and in their order those that stand apart."""
    if cutting == "code":
        return words_of(text, "symbols") | _parts_of_code(text.strip().casefold()), []
    if text.isascii():  # a quarter of the time
        ordered = text.encode().translate(_ASCII_WORDS).decode().split()
        return set(ordered), ordered
    text = unicodedata.normalize("NFKC", text).casefold()
    runs = _UNSPACED_RUN if cutting == "words" else _ANY_UNSPACED_RUN
    words = {run[start : start + 2] for run in runs.findall(text) for start in range(max(len(run) - 1, 1))}
    if cutting != "words":
        words.update(
            sign for sign in _SYMBOL.findall(text) if unicodedata.category(sign[0]) in ("So", "Sm", "Sc", "Cn")
        )
    ordered = _WORD.findall(runs.sub(" ", text))
    return words.union(ordered), ordered


def _pairs(ordered: list[str]) -> set[str]:
    return set(map(" ".join, pairwise(ordered)))


def parts_of_word(word: str, shortest: int = 2) -> set[str]:
    """Of `card`: `c…`, `ca…`, `…ar…`, `…ard` and so on. In a script without spaces, each character."""
    if _ANY_UNSPACED_RUN.match(word):
        return {f"…{character}…" for character in word}
    parts: set[str] = set()
    for size in range(shortest, min(LONGEST_PART, len(word) + 1) + 1) if len(word) <= LONGEST_WORD else ():
        parts.update([f"…{word[at : at + size]}…" for at in range(len(word) - size + 1)])
        parts.update((word[: size - 1] + "…", "…" + word[1 - size :]))
    return parts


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
        joined = " ".join(text[:1000] for text in sample)
        is_list = sum(map(joined.count, ",;|")) > (len(joined.split()) - len(sample)) / 2  # whose order means nothing
        return "symbols" if is_list else "phrases"
    counts = Counter(word for text in sample for word in words_of(text))
    shared = sum(count for count in counts.values() if count > 1)
    return "symbols" if shared > max(0.9 * counts.total(), len(sample)) else "code"


def vocabulary(texts: Sequence[str], cutting: Cutting = "words") -> list[str]:
    """What two of these different texts share, commonest first. One text alone teaches nothing of a word."""
    counts = Counter(word for text in texts for word in words_of(text, cutting) if len(word) <= LONGEST_WORD)
    ranked = _commonest(counts, MAX_WORDS)
    if cutting == "phrases":
        sample = sorted(texts)[:: 1 + counts.total() // PAIRED_WORDS]
        pairs = Counter(pair for text in sample for pair in _pairs(_cut(text, cutting)[1]) if len(pair) <= LONGEST_WORD)
        parts = Counter[str]()
        for word, count in _commonest(counts, 2 * MAX_WORDS, least=1):
            for part in parts_of_word(word):
                parts[part] += count
        ranked += _commonest(pairs, MAX_PAIRS) + _commonest(parts, MAX_PARTS)
    return [word for word, _ in _commonest(Counter(dict(ranked)), len(ranked))]


def _commonest(counts: Counter[str], most: int, least: int = 2) -> list[tuple[str, int]]:
    ranked = sorted((-count, word) for word, count in counts.items() if count >= least)
    return [(word, -count) for count, word in ranked[:most]]


class Bags:
    """Texts as the known words in them, laid out as the rows of a sparse matrix.

    Each word of a text that has n different words, known or not, counts 1 / √n. Under `phrases` so does each known
    pair, and each known part of an unknown word. A text with no known word or longest part is unseen, and has nothing.
    """

    def __init__(self, texts: Sequence[str], known: Mapping[str, int], cutting: Cutting = "words") -> None:
        self.texts, self.known, self.cutting = texts, known, cutting
        words, ends, weights = array("i"), [0], []
        for text in texts:
            found, ordered = _cut(text, cutting)
            own = [known[word] for word in found if word in known]
            if cutting == "phrases" and (own or self._knows_a_part(found)):
                for word in filterfalse(known.__contains__, found) if len(own) < len(found) else ():
                    own += self._parts(word)
                own += map(known.__getitem__, filter(known.__contains__, _pairs(ordered)))
            words.fromlist(sorted(own))
            ends.append(len(words))
            weights.append((len(found) or 1) ** -0.5)
        self.words, self.ends, self.weights = np.frombuffer(words, np.intc), np.array(ends), np.array(weights)
        self.is_unseen = [start == end and bool(known) for start, end in pairwise(ends)]

    def _parts(self, word: str, shortest: int = 2) -> list[int]:
        return [self.known[part] for part in parts_of_word(word, shortest) if part in self.known]

    def _knows_a_part(self, words: set[str]) -> bool:
        """Any text in the same alphabet has some of the shorter ones."""
        return any(self._parts(word, LONGEST_PART) for word in words)

    def named(self, bag: int) -> Iterator[tuple[str, list[int]]]:
        """Each word and pair of a text, with the entries of the vocabulary that count for it."""
        found, ordered = _cut(self.texts[bag], self.cutting)
        has_phrases = self.cutting == "phrases"
        for word in sorted(found | _pairs(ordered) if has_phrases else found):
            if word in self.known:
                yield word, [self.known[word]]
            elif has_phrases and word in found:
                yield word, self._parts(word)

    @cached_property
    def matrix(self) -> Any:
        """(texts + 1, words), sparse. The last line is empty, and stands for a cell without known words."""
        from scipy.sparse import csr_array  # slow to import, and only a model of texts needs it

        counts, ends = self.weights.repeat(np.diff(self.ends)), np.append(self.ends, len(self.words))
        return csr_array((counts, self.words, ends.astype(np.intc)), shape=(len(self.texts) + 1, len(self.known)))

    def sums(self, cells: Floats, tables: Floats) -> Floats:
        """(cells, tables): each cell's points in (words, tables). A cell below 0 has none."""
        if len(cells) == 1:  # laying out a sparse matrix would take longer than all the rest of the request
            bag = int(cells.item())
            points: Floats = np.add.reduce(tables[self.words[self.ends[bag] : self.ends[bag + 1]]], keepdims=True)
            return points * float(self.weights[bag])
        bags, again = np.unique(cells.astype(np.intp), return_inverse=True)
        return np.asarray(self.matrix[bags] @ tables)[again]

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
