"""Which spellings are one category or one class, and which words say that a cell is missing."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal
from functools import cached_property

from lunecut.data.cells.columns import Categories, category_text
from lunecut.errors import InvalidInput, listed

SPACES = " \t\r\n\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"

_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"]
MISSING_ANYWHERE = frozenset(
    ["?", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "NaT", *_ERRORS]
)
"""In any column. `None` and `-` are not here, since they make good categories."""

MISSING_AMONG_NUMBERS = frozenset(word.lower() for word in MISSING_ANYWHERE) | {
    *("none", "nil", "n.a.", "n.a", "n.d.", "n/d", "-nan", "(null)", "(blank)", "#na", "??", "???"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "$-", "$ -", "0000-00-00", "0000-00-00 00:00:00"),
}
"""In a column of numbers or dates, in any letter case."""

_NUMBER = re.compile(r"([-+]?)(?=[.,]?\d)(\d*)(?:(?:\.|,(?!\d{3}$))(\d*))?(e[-+]?\d{1,3})?", re.ASCII)  # not 1,000
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d:\d\d)(?:\.0+)?")
_INTERVAL = re.compile(r"[(\[]-?[\d.]+, -?[\d.]+[)\]]")
_BOOLEANS = [("true", "1", "t"), ("false", "0", "f")]  # the letters are Postgres's


def folded(text: str) -> str:
    """What is left of a text without letter case, letter width and extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def plain_spelling(text: str) -> str:
    """What `Yes`, `yes` and `yes.` share, and `1`, `1.0` and `1e0`, but not `7` and `007`."""
    if text.isascii() and text.isidentifier():  # most are, and it spares them the rest
        return text.lower()
    text = folded(text.strip(SPACES))
    if not text.isascii():  # Turkish pairs İ with i, and I with ı
        text = unicodedata.normalize("NFC", text.replace("i\u0307", "i").replace("ı", "i").replace("−", "-"))
    if not text[:1].isalpha():
        if number := _NUMBER.fullmatch(text):
            return _plain_number(*number.groups(""))
        if _INTERVAL.fullmatch(text):  # pandas gives whole ends a point once their column has a gap
            return re.sub(r"\.0\b", "", text)
        if moment := _MOMENT.fullmatch(text):
            return f"{moment[1]} {moment[2]}".removesuffix(" 00:00:00")
    return text.removesuffix(".") or text


def written_number(text: str) -> float | None:
    plain = plain_spelling(text)
    return float(plain) if _NUMBER.fullmatch(plain) and "," not in plain else None


def number_markers(markers: Sequence[str], decimal: str) -> list[str]:
    """The markers for missing of a file with this decimal mark, as they apply to numbers: `9,999` is 9999."""
    group = "." if decimal == "," else ","
    grouped = re.compile(rf"-?[1-9]\d{{0,2}}([{group}]\d{{3}})+([.,]\d+)?")
    return [marker.replace(group, "") if grouped.fullmatch(marker.strip()) else marker for marker in markers]


def _plain_number(sign: str, whole: str, fraction: str, exponent: str) -> str:
    if exponent:
        whole, _, fraction = format(Decimal(f"0{whole}.{fraction}{exponent}"), "f").partition(".")
    digits = f"{whole or 0}.{fraction}".rstrip("0").removesuffix(".")
    return "-" + digits if sign == "-" and digits != "0" else digits


class Spellings:
    """Finds a text among known ones, however it is spelled. Known ones that look alike stay apart."""

    def __init__(self, known: Sequence[str]) -> None:
        self.known = known
        self.exact = {text: place for place, text in enumerate(known)}

    def find(self, text: str) -> int | None:
        """Its place among the known. None if it is new, or as close to one of them as to another."""
        if (place := self.exact.get(text)) is not None:
            return place
        plain = plain_spelling(text)
        places = self.groups.get(plain)
        if not places or len(places) == 1:
            return places[0] if places else None
        for form in (_tidy, folded):
            if len(same := [place for place in places if form(self.known[place]) == form(text)]) == 1:
                return same[0]
        # A number or a boolean has no spelling of its own, so it takes the first.
        return places[0] if plain in ("true", "false") or _NUMBER.fullmatch(plain) else None

    def variants(self, place: int) -> list[str]:
        """The spellings that programs commonly give a known text, for an export that can only look text up."""
        text = self.known[place]
        forms = {_tidy(text), *self._plain_forms[place]}
        forms |= {form + ending for form in forms if form.removeprefix("-").isdigit() for ending in (".0", ".00")}
        forms |= {case(form) for form in forms for case in (str.lower, str.upper, str.title, str.capitalize)}
        forms |= {unicodedata.normalize("NFD", form) for form in forms}
        return [text, *sorted(form for form in forms - {text} if self.find(form) == place)]

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The places of the known texts that each plain spelling may mean."""
        groups: dict[str, list[int]] = {}
        for place, text in enumerate(self.known):
            groups.setdefault(plain_spelling(text), []).append(place)
        codes = [plain for plain in groups if plain.isdigit()]
        only_booleans = len(groups) == 2 and any(groups.keys() == set(pair) for pair in zip(*_BOOLEANS, strict=True))
        if len(set(map(len, codes))) == 1:  # among codes of one width, 2134 can only be 02134 that lost its zero
            groups |= {code.lstrip("0") or "0": groups[code] for code in codes}
        for synonyms in (words if only_booleans else words[:2] for words in _BOOLEANS):
            if found := next((groups[word] for word in synonyms if word in groups), None):
                groups = dict.fromkeys(synonyms, found) | groups
        return groups

    @cached_property
    def _plain_forms(self) -> list[list[str]]:
        forms: list[list[str]] = [[] for _ in self.known]
        for plain, places in self.groups.items():
            for place in places:
                forms[place].append(plain)
        return forms


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(SPACES))


def class_code(option: str, label: object, classes: Collection[str]) -> int:
    """The place of the class that an option names, in any spelling, or as a number or a boolean."""
    if (place := Spellings(list(classes)).find(text := category_text(label))) is None:
        raise InvalidInput.of(option, not_a_class(text, classes))
    return place


def not_a_class(label: str, classes: Collection[str]) -> str:
    return f"{label[:40]!r} is not a class. The classes are {listed(classes, label)}."


def match_labels(labels: Categories, classes: Sequence[str]) -> Categories:
    """A later dataset's labels, each spelled as the class that it means. One that means none stays as it is."""
    find = Spellings(classes).find
    names = [label if (place := find(label)) is None else classes[place] for label in labels.values]
    return Categories.of(names, labels.codes)
