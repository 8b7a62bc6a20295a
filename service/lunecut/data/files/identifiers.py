"""Columns that tell rows apart without describing them: row numbers and identifiers."""

import re
from enum import Enum
from functools import lru_cache

import numpy as np

from lunecut.core.records import Floats
from lunecut.data.cells.columns import Categories
from lunecut.data.files.grid import EXACT_INTEGERS
from lunecut.data.files.names import is_positional

ROW_NUMBER, IDENTIFIER, EMPTY = "row number", "identifier", "no values"
GROUP, ON_REQUEST = "group", "ignored on request"
ENOUGH_ROWS = 20  # in fewer, values can all differ, or count up, by chance

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#|№")
_ID_WORDS = {"id", "uid", "uuid", "guid", "udi", "identifier", "pk", "rowid"}
_SERIAL_WORDS = {"no", "nr", "nbr", "num", "number", "numero", "nummer", "code", "key", "ref", "serial", "#", "№"}
_SERIAL_NAMES = {
    *("index", "idx", "row", "rows", "rowindex", "rownames", "rowname", "unnamed", "obs", "sno", "sn", "srno", "slno"),
    *("record", "case", "instant", "ticket", "phone", "ssn", "isbn", "mrn", "sku", "name", "email", "seqn"),
}
_CODE_WORDS = {"code", "key", "ref", "sku", "zip", "zipcode", "postcode"}
_WORDS_IN_ID = re.compile(r"(ac|pa|val|sol|liqu|lip|hum|gr|b|flu|rap|o|br|m|cov)id$")
_QUANTITIES = {"age", "year", "month", "week", "day", "hour", "time", "t", "y", "count", "size", "depth", "dose"}
_PADDED_PARTS = {"minute", "min", "second", "sec", "hr", "yr", "mon", "dd", "mm", "yy", "hh", "doy", "weekday"}


class Naming(Enum):
    PLAIN = "says nothing"
    QUANTITY = "names a quantity"
    SERIAL = "may name an identifier"
    ID = "names an identifier"


def name_words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


@lru_cache(maxsize=4096)
def naming(name: str) -> Naming:
    words = name_words(name)
    if not words or is_positional(name):
        return Naming.PLAIN
    if words[-1] in _ID_WORDS or words[0] in _ID_WORDS:
        return Naming.ID
    joined = "".join(words)
    run_together = re.search(r"\w{3}(id|num|number)$", joined) and not _WORDS_IN_ID.search(joined)
    if words[-1] in _SERIAL_WORDS or joined in _SERIAL_NAMES or run_together:
        return Naming.SERIAL
    return Naming.QUANTITY if _QUANTITIES.intersection(words) else Naming.PLAIN


def may_name_identifier(name: str) -> bool:
    return naming(name) in (Naming.ID, Naming.SERIAL)


def names_a_count(name: str) -> bool:
    """Whether a zero in front of this column's digits is only padding, as in the month 06."""
    words = {word.removesuffix("s") for word in name_words(name)}
    return not may_name_identifier(name) and not words.isdisjoint(_QUANTITIES | _PADDED_PARTS)


def are_codes(name: str, values: Floats) -> bool:
    """Whether whole numbers that repeat stand for things, as a store's id does, and measure nothing."""
    words = name_words(name)
    if not words or not (may_name_identifier(name) or words[-1] in _CODE_WORDS):
        return False
    given = values[~np.isnan(values)]
    if (given != np.rint(given)).any() or len(np.unique(given)) == len(given):
        return False
    if words[-1] in _ID_WORDS or words[-1] in _CODE_WORDS:
        return True
    if naming(name) is Naming.ID:  # `id_store`, but not `id_count`
        return _QUANTITIES.isdisjoint(words)
    # A flight number has a fixed length. A floor number, or a number of children, counts something.
    has_fixed_length = 100 <= given.min() <= given.max() < 10 * given.min()
    return words[-1].endswith("id") or (has_fixed_length and "".join(words) not in _SERIAL_NAMES)


def numbers_reason(name: str, position: int, values: Floats) -> str | None:
    """Why a column of numbers is no feature, if it is none. That its values all differ is not enough."""
    head = values[:64]
    if (np.isfinite(head) & (head != np.rint(head))).any():
        return None
    in_turn = head[0] in (0, 1) and head[-1] == head[0] + len(head) - 1
    if not (position == 0 or may_name_identifier(name) or in_turn or (np.abs(head) >= EXACT_INTEGERS).any()):
        return None
    named, given = naming(name), values[~np.isnan(values)]
    if len(given) < 2 or (given != np.rint(given)).any() or np.abs(given).max() > 1e40:
        return None
    if may_name_identifier(name):
        if given.min() >= EXACT_INTEGERS:  # as floats, they may not even differ
            return IDENTIFIER
        # A Reynolds number is a measurement. An invoice number comes first, in turn, or with a fixed length.
        doubtful = name.lower().endswith(("number", "num")) and position > 0
        if doubtful and not (_mostly_rising(given) or given.max() < 10 * given.min()):
            return None
        if not named_identifier(name, len(np.unique(given)), len(given)):
            return None
        return ROW_NUMBER if named is Naming.SERIAL and _counts_up(given) else IDENTIFIER
    if named is Naming.QUANTITY or name == "x":
        return None
    unnamed = position == 0 and is_positional(name)
    if len(given) >= (5 if unnamed else ENOUGH_ROWS) and _counts_up(given):
        return ROW_NUMBER
    if len(given) < ENOUGH_ROWS:
        return None
    # Rows may have been shuffled, and a few taken out, since they were numbered.
    if position == 0 and 0 <= given.min() <= 2 and 0.9 * len(given) <= given.max() <= 1.1 * len(given):
        return ROW_NUMBER if len(np.unique(given)) == len(given) else None
    if given.min() >= EXACT_INTEGERS and given.max() < 2.0**64:  # more digits than any instrument gives
        return IDENTIFIER
    if unnamed and given.min() > 0 and np.median(given) >= 100_000 and len(np.unique(given)) >= 0.9 * len(given):
        leading_digits = given / 10 ** np.floor(np.log10(given))
        return IDENTIFIER if _mostly_rising(given) or _mostly_rising(leading_digits) else None
    return None


def named_identifier(name: str, distinct: int, rows: int) -> bool:
    named = naming(name)
    if named is Naming.ID:
        return distinct == rows or (distinct > ENOUGH_ROWS and (distinct > rows / 2 or name.lower() == "id"))
    return named is Naming.SERIAL and (distinct == rows > 3 or (distinct > 50 and distinct > 0.6 * rows))


def is_text_identifier(name: str, column: Categories) -> bool:
    """For a column that is no free text."""
    count, rows, given = len(column.values), len(column), int(np.count_nonzero(column.codes >= 0))
    if given > 1 and named_identifier(name, count, given):
        return True
    sample = column.values[:: max(1, count // 200)]
    if count >= 5 and count > given / 2 and sum(text.count(" ") for text in sample) >= 3.5 * len(sample):
        return True  # addresses and full names
    return count >= ENOUGH_ROWS and (count > 0.7 * rows or (count > 0.95 * given and count > 50))


def _counts_up(numbers: Floats) -> bool:
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _mostly_rising(numbers: Floats) -> bool:
    return bool(np.mean(np.diff(numbers) > 0) > 0.8)
