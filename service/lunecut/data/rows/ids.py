"""A row's id in the user's own system. It is matched as a category is: see `spelling.Spellings`."""

import re
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lunecut.data.cells.columns import category_text
from lunecut.data.cells.spelling import MISSING_ANYWHERE, SPACES, plain_spelling

_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_PLAIN = (string.ascii_letters + string.digits + "_-/@#").encode()
_RESPELLED = re.compile(rb"\n(-0|-?\d++e-?\d{1,3})\n")  # the numbers among plain ids that have another spelling


def id_texts(cells: Sequence[Any] | NDArray[Any]) -> list[str | None]:
    """Each cell as the id that it stands for, or None. 7, 7.0, "7.0" and " 7" are all "7"."""
    listed: list[Any] = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    if _plain_lines(listed) is not None and all(listed) and MISSING_ANYWHERE.isdisjoint(listed):
        return listed
    return list(map(_id_text, listed))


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
