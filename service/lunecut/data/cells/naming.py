"""What a column's name suggests. A name only settles what the values leave open."""

import re
from enum import Enum
from functools import lru_cache

SUBJECT = (
    "customer|cust|client|patient|household|hh|account|acct|user|member|subject|subj|participant|respondent|person"
    "|individual|subscriber|borrower|applicant|policyholder|cardholder|visitor|guest|donor|shopper|buyer|consumer"
    "|kunden?|klant|konto|cliente|paciente|patienten|usuario|utilisateur"
)
POSSIBLE_SUBJECT = (
    "employee|emp|student|pupil|child|family|driver|player|speaker|passenger|candidate|company|firm|animal|pat"
    "|device|machine|engine|vehicle|card|loan|policy|contract|subscription|application|claim|case|ticket|order"
    "|invoice|booking|transaction|session|visit|encounter|admission|stay|conversation|sample|specimen|lesion"
)

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#|№")
_ID_WORDS = {"id", "uid", "uuid", "guid", "udi", "identifier", "pk", "rowid"}
_SERIAL_WORDS = {"no", "nr", "nbr", "num", "number", "numero", "nummer", "code", "key", "ref", "serial", "#", "№"}
_SERIAL_NAMES = {
    *("index", "idx", "row", "rows", "rowindex", "rownames", "rowname", "unnamed", "obs", "sno", "sn", "srno", "slno"),
    *("record", "case", "instant", "ticket", "phone", "ssn", "isbn", "mrn", "sku", "name", "email", "seqn"),
}
_RUN_TOGETHER = re.compile(rf"\w{{3}}(id|number)$|({SUBJECT}|{POSSIBLE_SUBJECT}|row|line|seq|rec|ref|serial)num$")
_CODE_WORDS = {"code", "key", "ref", "sku", "zip", "zipcode", "postcode"}
_WORDS_IN_ID = re.compile(r"(ac|pa|val|sol|liqu|lip|hum|gr|b|flu|rap|o|br|m|cov)id$")
_QUANTITIES = {
    "age",
    "date",
    "year",
    "month",
    "week",
    "day",
    "hour",
    "time",
    "t",
    "y",
    "count",
    "size",
    "depth",
    "dose",
}
_PADDED_PARTS = {"minute", "min", "second", "sec", "hr", "yr", "mon", "dd", "mm", "yy", "hh", "doy", "weekday"}


class Naming(Enum):
    NONE = "is only its place"
    PLAIN = "says nothing"
    QUANTITY = "names a quantity"
    SERIAL = "may name an identifier"
    ID = "names an identifier"


def name_words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def positional(index: int) -> str:
    return f"column_{index + 1}"


def is_positional(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


@lru_cache(maxsize=4096)
def naming(name: str) -> Naming:
    if is_positional(name):
        return Naming.NONE
    words = name_words(name) or [""]
    if words[-1] in _ID_WORDS or words[0] in _ID_WORDS:
        return Naming.ID
    joined = "".join(words)
    run_together = _RUN_TOGETHER.search(joined) and not _WORDS_IN_ID.search(joined)
    if words[-1] in _SERIAL_WORDS or joined in _SERIAL_NAMES or run_together:
        return Naming.SERIAL
    return Naming.QUANTITY if name == "x" or _QUANTITIES.intersection(words) else Naming.PLAIN


def may_name_identifier(name: str) -> bool:
    return naming(name) in (Naming.ID, Naming.SERIAL)


def names_a_count(name: str) -> bool:
    """Whether a zero in front of this column's digits is only padding, as in the month 06."""
    words = {word.removesuffix("s") for word in name_words(name)}
    return not may_name_identifier(name) and not words.isdisjoint(_QUANTITIES | _PADDED_PARTS)


def names_a_code(name: str, has_fixed_length: bool) -> bool:
    """A flight number has a fixed length. A floor number, or a number of children, counts something."""
    words = name_words(name) or [""]
    if words[-1] in _ID_WORDS or words[-1] in _CODE_WORDS:
        return True
    if naming(name) is Naming.ID:  # `id_store`, but not `id_count`
        return _QUANTITIES.isdisjoint(words)
    is_numbered = has_fixed_length and "".join(words) not in _SERIAL_NAMES
    return naming(name) is Naming.SERIAL and (words[-1].endswith("id") or is_numbered)
