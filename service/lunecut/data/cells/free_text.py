"""Which columns hold free text, such as messages and titles, rather than categories, codes or people's names."""

import re
from collections.abc import Sequence

import numpy as np

from lunecut.data.cells.words import UNSPACED

SAMPLE_VALUES = 200
FEWEST_VALUES = 5
MANY_VALUES = 200  # so many different sentences are no set of categories, however often each comes

# Mean words in a cell.
WORDS_IF_NAMED = 1.5
WORDS_OF_PHRASE = 2.5
WORDS_OF_SENTENCE = 5.0  # more than a person's name has, with its title

# Chinese, Japanese and Thai put no spaces between words, which are about two characters long.
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_LETTERS = re.compile(r"[^\W\d_]{2}|[^\W\x00-\u052f]")
_CODE = re.compile(r"@|://|\d[^\W\d_]+\d")
_NAMES_TEXT = re.compile(
    r"(text|title|descr?|description|subject|message|comment|note|review|summary|query|headline|body|feedback|remark"
    r"|(product|item|course|job).?name)s?$"
)
_NAMES_PERSON = re.compile(r"(name|author|contact|owner|mail)s?$")
_NAMES_PLACE = re.compile(r"(addr|address|adresse|street).?(line)?.?\d?$")


def is_free_text(name: str, values: Sequence[str], rows: int) -> bool:
    """From a column's name, its distinct values, and how many of its cells are filled."""
    name, varied = name.casefold(), len(values) > rows / 2
    if len(values) < (FEWEST_VALUES if varied else MANY_VALUES) or _NAMES_PLACE.search(name):
        return False
    sample = values[:: 1 + len(values) // SAMPLE_VALUES]
    words = [
        word
        for text in sample
        for word in _WORD.findall(text[:1000])
        if _LETTERS.search(word) and not _CODE.search(word)
    ]
    length = len(words) / len(sample)
    if length >= WORDS_OF_SENTENCE or not varied:
        return length >= WORDS_OF_SENTENCE
    if _NAMES_TEXT.search(name):
        return length >= WORDS_IF_NAMED
    if length < WORDS_OF_PHRASE or _NAMES_PERSON.search(name):
        return False
    return bool(np.mean([word.islower() for word in words]) > 1 / 3)  # names have few such words: `van`, `de la`
