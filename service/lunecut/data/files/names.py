"""Column names: tidied, told apart, and found again in another spelling."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from lunecut.data.cells.spelling import folded
from lunecut.errors import InvalidInput

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\u200b\ufeff]")


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def loose(name: str) -> str:
    """`Monthly Income`, `monthly_income` and `MonthlyIncome` are one name."""
    return re.sub(r"[\s_\ufeff]|(?<=[^\W\d])[.\-]", "", folded(name)).lstrip("'")


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def numbered(names: Sequence[str]) -> list[str]:
    """The second `x` becomes `x_2`, or the next such name that is free."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        unique = name
        seen[name] += 1
        while seen[name] > 1 and (unique := f"{name}_{seen[name]}") in taken:
            seen[name] += 1
        taken.add(unique)
        result.append(unique)
    return result


def match_columns(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """For each wanted name that can be found, the one column that is spelled most like it."""
    wanted = list(wanted)
    exact = set(names).intersection(wanted)
    found = {name: name for name in exact}
    for spelling in (folded, loose):
        if len(found) == len(wanted):
            break
        taken = set(found.values())
        free: dict[str, list[str]] = {}
        for name in names:
            if name not in taken:
                free.setdefault(spelling(name), []).append(name)
        for name in wanted:
            if name not in found and len(free.get(spelling(name), ())) == 1:
                found[name] = free.pop(spelling(name))[0]
    return found


def column_markers(markers: Iterable[str], names: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The markers for missing that are written COLUMN:WORD, by their column, and the others. Both may hold colons."""
    by_column: dict[str, list[str]] = {}
    anywhere = []
    for marker in markers:
        for colon in reversed([place for place, character in enumerate(marker) if character == ":"]):
            if found := match_columns([marker[:colon]], names):
                by_column.setdefault(found[marker[:colon]], []).append(marker[colon + 1 :])
                break
        else:
            anywhere.append(marker)
    return by_column, anywhere


def find_column(name: str, names: Sequence[str], option: str) -> str:
    if found := match_columns([name], names):
        return found[name]
    nearest = difflib.get_close_matches(name, names, n=3) or (names if len(names) <= 8 else [*names[:4], *names[-4:]])
    raise InvalidInput(
        f"There is no column {quoted(name)}.",
        f"Set {option}= to a column such as {', '.join(map(quoted, nearest))}.",
        **{option: names},
    )
