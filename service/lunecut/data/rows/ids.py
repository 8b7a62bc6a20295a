"""A row's id in the user's own system, and when two ids are the same: as two spellings of a category are."""

import re
import string
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Integers
from lunecut.data.cells.columns import category_text
from lunecut.data.cells.spelling import MISSING_ANYWHERE, SPACES, Spellings, plain_spelling

_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_PLAIN = (string.ascii_letters + string.digits + "_-/@#").encode()
_RESPELLED = re.compile(rb"\n(-0|-?\d++e-?\d{1,3})\n")  # the numbers among plain ids that have another spelling


def id_texts(cells: Sequence[Any] | NDArray[Any]) -> list[str | None]:
    """Each cell as the id that it stands for, or None. 7, 7.0, "7.0" and " 7" are all "7"."""
    listed: list[Any] = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    if _plain_lines(listed) is not None and all(listed) and MISSING_ANYWHERE.isdisjoint(listed):
        return listed
    return list(map(_id_text, listed))


def ids_meant(row_id: str, known: Iterable[str]) -> list[str]:
    """The known id that this one spells. If it is as close to one as to another, all of those."""
    key = id_key(row_id)
    alike = sorted({text for text in known if id_key(text) == key})
    if (place := Spellings(alike).find(row_id)) is not None:
        return [alike[place]]
    return [text for text in alike if plain_spelling(text) == plain_spelling(row_id)]


def find_ids(given: Sequence[Any], known: Sequence[Any]) -> Integers:
    """For each given cell, the first of the known cells with the same id. -1 if it has none, or could mean several."""
    texts = [text or "" for text in id_texts(given)]
    places = {text: place for place, text in reversed(list(enumerate(id_texts(known)))) if text is not None}
    found = np.array([places.get(text, -1) for text in texts], np.intp)
    if not len(left := np.flatnonzero(found < 0)):
        return found
    alike: dict[bytes, list[str]] = {}
    for key, text in zip(id_keys(list(places)), places, strict=True):
        alike.setdefault(key, []).append(text)
    for row, key in zip(left.tolist(), id_keys([texts[row] for row in left]), strict=True):
        if key in alike and texts[row] and len(meant := ids_meant(texts[row], alike[key])) == 1:
            found[row] = places[meant[0]]
    return found


def id_keys(texts: Sequence[str | None]) -> list[bytes]:
    """`id_key` of each, and nothing for None."""
    if (lines := _plain_lines(texts)) is None or _RESPELLED.search(lines := b"\n" + lines.lower() + b"\n"):
        return [b"" if text is None else id_key(text) for text in texts]
    keys = lines[1:-1].split(b"\n")
    return [key.lstrip(b"0") for key in keys] if b"\n0" in lines else keys


def id_key(text: str) -> bytes:
    """What all spellings of an id share. Ids that stay apart may share it too."""
    is_plain = text.isascii() and (text.isidentifier() or text.isdigit())
    return (text.lower() if is_plain else plain_spelling(text)).lstrip("0").encode(errors="replace")


def _plain_lines(cells: Sequence[Any]) -> bytes | None:
    """The cells, one to a line, if all are text of the usual characters. Such ids need no call for each."""
    try:
        lines = "\n".join(cells).encode("ascii")
    except (TypeError, UnicodeError):
        return None
    return lines if len(lines.translate(None, _PLAIN)) == len(cells) - 1 else None


def _id_text(cell: Any) -> str | None:
    if type(cell) is int:
        return str(cell)
    if cell is None or isinstance(cell, list | dict):
        return None
    text = category_text(cell).strip(SPACES)
    if whole := text.endswith("0") and _WHOLE.fullmatch(text):
        return whole[1]
    return None if not text or text in MISSING_ANYWHERE else text
