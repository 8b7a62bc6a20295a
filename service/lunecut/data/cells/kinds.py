"""What a column of numbers or text is, in a file or a frame: a measurement, categories, text, or an identifier.

The values decide, and a name only settles a tie. A column that predicts the label on held-out rows is no identifier.
"""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells import telling
from lunecut.data.cells.columns import EXACT_INTEGERS, Categories
from lunecut.data.cells.dates import are_numbered_times
from lunecut.data.cells.naming import Naming, may_name_identifier, names_a_code, naming
from lunecut.data.cells.words import ALL_UNSPACED, words_of

Verdict: TypeAlias = Literal["numeric", "categorical", "text", "row number", "identifier", "no values"]
"""A kind, or why the column is ignored."""

ENOUGH_ROWS = 20  # in fewer, values can all differ, or count up, by chance
# How telling a column must be to outweigh what else speaks for an identifier. Ids are handed out in time or by
# family, so a true one often tells a little: the names of proteins in a well-known table reach 0.37.
TELLING, TELLING_DESPITE_VALUES, TELLING_DESPITE_NAME = 0.2, 0.4, 0.5
CODE_DIGITS = 6  # few measurements have so many in every row, and none of them rounded
THIN_ROWS = 10  # a category with fewer rows is mostly guessed at
SAMPLE_VALUES = 200
FEWEST_VALUES = 5
MANY_VALUES = 200  # so many different sentences are no set of categories, however often each comes

# Mean words in a cell.
WORDS_IF_NAMED = 1.5
WORDS_OF_PHRASE = 2.5
WORDS_OF_SENTENCE = 5.0  # more than a person's name has, with its title

# Chinese, Japanese and Thai put no spaces between words, which are about two characters long.
_WORD = re.compile(rf"[{ALL_UNSPACED}]{{1,2}}|[^\s{ALL_UNSPACED}]+")
_LETTERS = re.compile(r"[^\W\d_]{2}|[^\W\x00-\u052f]")
_CODE = re.compile(r"@|://|\d[^\W\d_]+\d")
_NAMES_TEXT = re.compile(
    r"(text|title|descr?|description|subject|message|comment|note|review|summary|query|headline|body|feedback|remark"
    r"|(product|item|course|job).?name)s?$"
)
_NAMES_PERSON = re.compile(r"(name|author|contact|owner|mail)s?$")
_NAMES_PLACE = re.compile(r"(addr|address|adresse|street).?(line)?.?\d?$")


def judge_numbers(name: str, position: int, values: Floats, classes: Integers) -> Verdict:
    """That its values all differ is not enough to make a column an identifier."""
    head, named = values[:64], naming(name)
    if not len(head) or (np.isfinite(head) & (head != np.rint(head))).any():
        return "numeric"
    in_turn = head[0] in (0, 1) and head[-1] == head[0] + len(head) - 1
    is_named = may_name_identifier(name) or names_a_code(name, False)
    is_long = np.fmin.reduce(head) >= 10 ** (CODE_DIGITS - 1) or (np.abs(head) >= EXACT_INTEGERS).any()
    if not (position == 0 or is_named or in_turn or is_long):
        return "numeric"
    given = values[~np.isnan(values)]
    if len(given) < 2 or (given != np.rint(given)).any() or np.abs(given).max() > 1e40:
        return "numeric"
    distinct = np.unique(given)
    if len(distinct) < len(given) and names_a_code(name, 100 <= distinct[0] <= distinct[-1] < 10 * distinct[0]):
        if len(distinct) > len(given) / 10 and is_telling(name, telling.by_order(values, classes), given):
            return "numeric"  # too thin as categories, and their order says more
        return "identifier" if _is_named_identifier(name, len(distinct), len(given)) else "categorical"
    if may_be_keys(name, values, classes, CODE_DIGITS):
        return "categorical"
    verdict = _named_numbers(name, position, given, distinct) if is_named else _other_numbers(named, position, given)
    return "numeric" if verdict == "numeric" or is_telling(name, telling.by_order(values, classes), given) else verdict


def is_telling(name: str, strength: float, numbers: Floats | None = None) -> bool:
    """Numbers that were given to the rows in turn tell the label if the rows were sorted by it, which shows nothing."""
    is_strong = strength >= (TELLING_DESPITE_NAME if naming(name) is Naming.ID else TELLING)
    if not is_strong or numbers is None:
        return is_strong
    return not (_mostly_rising(numbers) or (naming(name) is Naming.ID and are_handed_out(numbers)))


def _named_numbers(name: str, position: int, given: Floats, distinct: Floats) -> Verdict:
    if distinct[0] >= EXACT_INTEGERS:  # as floats, they may not even differ
        return "identifier"
    if not _is_named_identifier(name, len(distinct), len(given)):
        return "numeric"
    if naming(name) is Naming.ID:
        return "identifier"
    # A Reynolds number is a measurement. An invoice number comes in turn, or has a fixed length, or stands first.
    is_first = position == 0 and len(distinct) == len(given)
    if not (is_first or are_handed_out(given) or _mostly_rising(given) or digits_of(distinct) >= CODE_DIGITS):
        return "numeric"
    return "row number" if _counts_up(given) else "identifier"


def _other_numbers(named: Naming, position: int, given: Floats) -> Verdict:
    unnamed = position == 0 and named is Naming.NONE
    if named is Naming.QUANTITY or len(given) < (5 if unnamed else ENOUGH_ROWS):
        return "numeric"
    if _counts_up(given):
        return "row number"
    if len(given) < ENOUGH_ROWS:
        return "numeric"
    # Rows may have been shuffled, and a few taken out, since they were numbered.
    if position == 0 and 0 <= given.min() <= 2 and 0.9 * len(given) <= given.max() <= 1.1 * len(given):
        return "row number" if len(np.unique(given)) == len(given) else "numeric"
    if given.min() >= EXACT_INTEGERS and given.max() < 2.0**64:  # more digits than any instrument gives
        return "identifier"
    if unnamed and given.min() > 0 and np.median(given) >= 100_000 and len(np.unique(given)) >= 0.9 * len(given):
        leading_digits = given / 10 ** np.floor(np.log10(given))
        return "identifier" if _mostly_rising(given) or _mostly_rising(leading_digits) else "numeric"
    return "numeric"


def may_be_keys(name: str, values: Floats, classes: Integers, digits: int) -> bool:
    """Whether whole numbers that repeat have so many digits, as ids do, and their order says nothing of the label."""
    distinct = np.unique(given := values[~np.isnan(values)])
    if naming(name) is Naming.QUANTITY or not ENOUGH_ROWS <= len(distinct) <= 0.7 * len(given):
        return False
    return digits_of(distinct) >= digits and not are_numbered_times(distinct) and not telling.by_order(values, classes)


def digits_of(distinct: Floats) -> int:
    """How many digits these sorted whole numbers all have. 0 if they differ in that, or are as round as prices."""
    lengths = {len(f"{end:.0f}") for end in distinct[[0, -1]]}
    return lengths.pop() if len(lengths) == 1 and distinct[0] > 0 and np.mean(distinct % 5 == 0) < 0.5 else 0


def judge_text(name: str, column: Categories, classes: Integers) -> Verdict:
    counts = column.counts()
    if not (filled := int(counts.sum())):
        return "no values"
    if is_prose(name, column.values, filled):
        return "text"
    is_identifier = _is_text_identifier(name, column, filled)
    is_thin = len(column.values) >= ENOUGH_ROWS and counts[counts < THIN_ROWS].sum() > filled / 5
    if not is_thin or _are_people(name, column.values):
        return "identifier" if is_identifier else "categorical"
    if _are_tags(column.values):
        return "text"
    by_value = telling.by_value(column.codes, classes)
    by_words = 0.0 if _are_numbered_in_turn(column) else telling.by_words(column, classes)
    if is_telling(name, by_words - by_value) and (by_words >= TELLING_DESPITE_VALUES or not is_identifier):
        return "text"
    return "identifier" if is_identifier and not is_telling(name, by_value) else "categorical"


def is_prose(name: str, values: Sequence[str], rows: int) -> bool:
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


def _are_tags(values: Sequence[str]) -> bool:
    """Whether the texts are sets of a few words or symbols, which are far fewer than the texts."""
    sample = values[:: 1 + len(values) // (10 * SAMPLE_VALUES)]
    tags = [words_of(text[:1000], "symbols") for text in sample]
    words = {word for own in tags for word in own}
    is_numbered = sum(any(map(str.isdigit, own)) for own in tags) > len(tags) / 2  # as an address or a version is
    return not is_numbered and sum(map(len, tags)) >= 2 * len(tags) and len(words) <= len(tags) / 2


def _are_people(name: str, values: Sequence[str]) -> bool:
    """A title or a street may well tell the label, but is not there to be learned from."""
    sample = values[:: 1 + len(values) // SAMPLE_VALUES]
    is_named = _NAMES_PERSON.search(name.casefold()) or _NAMES_PLACE.search(name.casefold())
    return bool(is_named) and sum(" " in text and not text.islower() for text in sample) > len(sample) / 2


def _are_numbered_in_turn(column: Categories) -> bool:
    """As `T-001` and `T-002`, whose digits tell the label of a file that is or was sorted by it."""
    rows = column.codes[column.codes >= 0][: telling.TEXT_ROWS]
    parts = [re.fullmatch(r"(\D*)(\d{1,15})(\D*)", column.values[code]) for code in rows.tolist()]
    stems, numbers = (
        {part and (part[1], part[3]) for part in parts},
        np.array([float(part[2]) for part in parts if part]),
    )
    return len(stems) == 1 and None not in stems and (_mostly_rising(numbers) or are_handed_out(numbers))


def _is_text_identifier(name: str, column: Categories, filled: int) -> bool:
    count = len(column.values)
    if filled > 1 and _is_named_identifier(name, count, filled):
        return True
    sample = column.values[:: 1 + count // SAMPLE_VALUES]
    if count >= FEWEST_VALUES and count > filled / 2 and sum(text.count(" ") for text in sample) >= 3.5 * len(sample):
        return True  # addresses and full names
    return count >= ENOUGH_ROWS and (count > 0.7 * len(column) or (count > 0.95 * filled and count > 50))


def _is_named_identifier(name: str, distinct: int, rows: int) -> bool:
    named = naming(name)
    if named is Naming.ID:
        return distinct == rows or (distinct > ENOUGH_ROWS and (distinct > rows / 2 or name.lower() == "id"))
    return named is Naming.SERIAL and (distinct == rows > 3 or (distinct > 50 and distinct > 0.6 * rows))


def _counts_up(numbers: Floats) -> bool:
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def are_handed_out(numbers: Floats) -> bool:
    """They lie so close together that some would be equal, had they been measured. Yet none are."""
    gaps = np.diff(np.sort(numbers))
    return len(gaps) > 0 and bool(gaps.all() and np.median(gaps) <= 2)


def _mostly_rising(numbers: Floats) -> bool:
    return bool(np.mean(np.diff(numbers) > 0) > 0.8)
