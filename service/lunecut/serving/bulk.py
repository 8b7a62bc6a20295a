"""A shortcut for many rows sent as arrays, which makes no Python object for a number.

It only ever declines. Whatever it does not recognise, faults included, is left to the general reader.
"""

import re
from typing import Any

import numpy as np

from lunecut.records import Floats
from lunecut.serving.cells import UNREADABLE, CellReader
from lunecut.serving.documents import flat_numbers, parse_document

START = re.compile(rb'\s*\{\s*"rows"\s*:\s*(?=\[\s*\[)')
STAND_IN = "8e99"  # for each string while the numbers are parsed. Like a gap, it is too large to be a value
TEXT = float(STAND_IN)


def read_bulk(reader: CellReader, body: bytes) -> Floats | None:
    if not (start := START.match(body)) or b"\\" in body:
        return None
    try:
        if not reader.converters:
            return _numbers(body, len(reader.features))
        pieces = body[start.end() :].decode().split('"')
        raw = _numbers(start[0] + STAND_IN.join(pieces[::2]).encode(), len(reader.features))
        return None if raw is None else _with_texts(reader, raw, pieces[1::2])
    except UNREADABLE:
        return None


def _numbers(body: bytes, width: int) -> Floats | None:
    rows: Any = parse_document(body)["rows"]
    numbers = flat_numbers(rows)
    arrays = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))
    if numbers is None or arrays != len(rows) + 1 or set(map(len, rows)) != {width}:
        return None
    return numbers.reshape(-1, width)


def _with_texts(reader: CellReader, raw: Floats, texts: list[str]) -> Floats | None:
    """`texts` are the strings in the order that they came."""
    indices = list(reader.converters)
    cells = raw[:, indices]
    is_text = cells == TEXT
    if np.count_nonzero(is_text) != len(texts) or np.count_nonzero(raw == TEXT) != len(texts):
        return None
    values = np.full(cells.shape, None)
    values[is_text] = np.fromiter(texts, object, len(texts))
    is_number = ~(is_text | np.isnan(cells))
    if (np.abs(cells[is_number]) >= 2**53).any():  # a long whole number has lost digits
        return None
    values[is_number] = cells[is_number]
    for index, column in zip(indices, values.T.tolist(), strict=True):
        raw[:, index] = np.fromiter(map(reader.converters[index], column), np.float64, len(column))
    return raw
