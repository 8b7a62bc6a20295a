"""Columns that tell rows apart without describing them: row numbers, identifiers and free text."""

import re
from enum import Enum
from functools import lru_cache

import numpy as np
import pyarrow.compute as pc

from lunecut.records import Floats
from lunecut.tables import arrays
from lunecut.tables.arrays import Cells
from lunecut.tables.grid import EXACT_INTEGERS
from lunecut.tables.names import is_positional

ROW_NUMBER, IDENTIFIER, FREE_TEXT, EMPTY = "row number", "identifier", "free text", "no values"
ENOUGH_ROWS = 20  # in fewer, values can all differ, or count up, by chance

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#|№")
_ID_WORDS = {"id", "uid", "uuid", "guid", "udi", "identifier", "pk", "rowid"}
_SERIAL_WORDS = {"no", "nr", "nbr", "num", "number", "numero", "nummer", "code", "key", "ref", "serial", "#", "№"}
_SERIAL_NAMES = {
    *("index", "idx", "row", "rows", "rowindex", "rownames", "rowname", "unnamed", "obs", "sno", "sn", "srno", "slno"),
    *("record", "case", "instant", "ticket", "phone", "ssn", "isbn", "mrn", "sku", "name", "email", "seqn"),
}
_WORDS_IN_ID = re.compile(r"(ac|pa|val|sol|liqu|lip|hum|gr|b|flu|rap|o|br|m|a|k|v|r)id$")
_QUANTITIES = {"age", "year", "month", "week", "day", "hour", "time", "t", "x", "y", "count", "size", "depth", "dose"}


class Naming(Enum):
    PLAIN = "says nothing"
    QUANTITY = "names a quantity"
    SERIAL = "may name an identifier"
    ID = "names an identifier"


@lru_cache(maxsize=4096)
def naming(name: str) -> Naming:
    words = [word.lower() for word in _WORDS.findall(name)]
    if not words or is_positional(name):
        return Naming.PLAIN
    if words[-1] in _ID_WORDS or words[0] in _ID_WORDS:
        return Naming.ID
    joined = "".join(words)
    if joined.endswith("id") and not re.fullmatch(r"(user|customer|order|member|player|driver)id", joined):
        return Naming.PLAIN if _WORDS_IN_ID.search(joined) else Naming.SERIAL
    if words[-1] in _SERIAL_WORDS or joined in _SERIAL_NAMES or re.search(r"\w{3}(id|num|number)$", joined):
        return Naming.SERIAL
    return Naming.QUANTITY if _QUANTITIES.intersection(words) else Naming.PLAIN


def numbers_reason(name: str, position: int, values: Floats) -> str | None:
    """Why a column of numbers is no feature, if it is none. That its values all differ is not enough."""
    head = values[:64]
    if (np.abs(head - np.rint(head)) > 0).any():
        return None
    named, given = naming(name), values[~np.isnan(values)]
    suspect = position == 0 or named in (Naming.ID, Naming.SERIAL)
    if not suspect and len(np.unique(head)) < len(head) and not (np.abs(head) >= EXACT_INTEGERS).any():
        return None
    if len(given) < 2 or (given != np.rint(given)).any() or np.abs(given).max() > 1e40:
        return None
    distinct = len(np.unique(given))
    steps = np.diff(given)
    counts_up = given[0] in (0, 1) and bool((steps == 1).all())
    unnamed = position == 0 and is_positional(name)
    if named in (Naming.ID, Naming.SERIAL):
        if named_identifier(name, distinct, len(given)):
            return ROW_NUMBER if counts_up and named is Naming.SERIAL else IDENTIFIER
    elif named is Naming.PLAIN and len(given) >= (5 if unnamed else ENOUGH_ROWS):
        # Rows may have been shuffled, and a few taken out, since they were numbered.
        dense = distinct == len(given) and 0 <= given.min() <= 2 and given.max() <= 1.1 * distinct
        if counts_up or (position == 0 and dense and len(given) >= ENOUGH_ROWS):
            return ROW_NUMBER
        if len(given) >= ENOUGH_ROWS and np.median(given) >= EXACT_INTEGERS and given.max() < 2.0**64:
            return IDENTIFIER
        if unnamed and len(given) >= ENOUGH_ROWS and distinct >= 0.9 * len(given) and _handed_out_in_turn(given):
            return IDENTIFIER
    return None


def named_identifier(name: str, distinct: int, rows: int) -> bool:
    named = naming(name)
    if named is Naming.ID:
        return distinct == rows or (distinct > ENOUGH_ROWS and (distinct > rows / 2 or name.lower() == "id"))
    return named is Naming.SERIAL and (distinct == rows > 3 or (distinct > 50 and distinct > 0.6 * rows))


def text_reason(name: str, distinct: Cells, given: int, rows: int) -> str | None:
    """Why a column of text is no feature, if it is none. `given` counts its cells that are not empty."""
    count = len(distinct)
    sample = distinct[:200]
    words = 1 + np.mean(arrays.to_numpy(pc.count_substring(sample, " "), np.int32, 0))
    if words >= 5 and count > given / 2 and count >= 5:
        return FREE_TEXT
    if named_identifier(name, count, given) and given > 1:
        return IDENTIFIER
    if count >= ENOUGH_ROWS and (count > 0.7 * rows or (count > 0.95 * given and count > 50)):
        return FREE_TEXT if words >= 4.5 else IDENTIFIER
    return None


def _handed_out_in_turn(numbers: Floats) -> bool:
    """Long numbers that mostly rise down the file, as numbers or as text."""
    if np.median(numbers) < 100_000 or numbers.min() <= 0:
        return False
    leading = numbers / 10 ** np.floor(np.log10(numbers))
    return bool(max(np.mean(np.diff(numbers) > 0), np.mean(np.diff(leading) > 0)) > 0.8)
