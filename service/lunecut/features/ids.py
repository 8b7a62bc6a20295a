"""A row's id in the user's own system. It is matched as a category is: see `spelling.Spellings`."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from lunecut.features.columns import category_text
from lunecut.features.spelling import MISSING_ANYWHERE, SPACES, plain_spelling

_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)


def id_texts(cells: Iterable[Any]) -> list[str | None]:
    """Each cell as the id that it stands for, or None. 7, 7.0, "7.0" and " 7" are all "7"."""
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    return [cell if type(cell) is str and cell.isalnum() and len(cell) > 4 else _id_text(cell) for cell in cells]


def id_key(text: str) -> bytes:
    """What all spellings of an id share. Ids that stay apart may share it too."""
    is_plain = text.isascii() and (text.isidentifier() or text.isdigit())
    return (text.lower() if is_plain else plain_spelling(text)).lstrip("0").encode(errors="replace")


def _id_text(cell: Any) -> str | None:
    if type(cell) is int:
        return str(cell)
    if cell is None or isinstance(cell, list | dict):
        return None
    text = category_text(cell).strip(SPACES)
    if whole := text.endswith("0") and _WHOLE.fullmatch(text):
        return whole[1]
    return None if not text or text in MISSING_ANYWHERE else text
