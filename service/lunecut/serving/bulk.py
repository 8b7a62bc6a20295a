"""A shortcut for many rows sent as arrays, which makes no Python object for a number.

It only ever declines. Whatever it does not recognise, faults included, is left to the general reader.
"""

import re

import numpy as np

from lunecut.features.meaning import UNREADABLE
from lunecut.records import Floats
from lunecut.serving.cells import CellReader
from lunecut.serving.documents import are_exact, flat_numbers, parse_document, plain, refuse_keys, restore_gaps

START = re.compile(rb'\s*\{\s*"rows"\s*:\s*(?=\[\s*\[)')
STAND_IN = "8e99"  # for each string while the numbers are parsed. Its count shows if it was also sent as a number
TEXT = float(STAND_IN)


def read_bulk(reader: CellReader, body: bytes) -> Floats | None:
    if reader.has_texts or not (start := START.match(body)) or b"\\" in body:
        return None
    try:
        if not reader.converters:
            raw = _numbers(reader, body)
        else:
            pieces = body[start.end() :].decode().split('"')
            raw = _numbers(reader, start[0] + STAND_IN.join(pieces[::2]).encode())
            raw = None if raw is None else _with_texts(reader, raw, pieces[1::2])
    except UNREADABLE:
        return None
    return None if raw is None else reader.without_markers(raw)


def _numbers(reader: CellReader, body: bytes) -> Floats | None:
    document, gaps = parse_document(body)
    rows, width = document["rows"], len(reader.features)
    others = {key: plain(document[key]) for key in document if key != "rows"}
    refuse_keys(others, reader.features)
    numbers = flat_numbers(rows)
    arrays = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))
    if numbers is None or arrays != len(rows) + 1 or set(map(len, rows)) != {width} or len(document) > len(others) + 1:
        return None
    return numbers.reshape(-1, width) if restore_gaps([numbers], gaps) else None


def _with_texts(reader: CellReader, raw: Floats, texts: list[str]) -> Floats | None:
    """`texts` are the strings in the order that they came."""
    cells = raw[:, list(reader.converters)]
    is_text = cells == TEXT
    if np.count_nonzero(is_text) != len(texts) or np.count_nonzero(raw == TEXT) != len(texts):
        return None
    if len(texts) == cells.size:
        for place, (index, convert) in enumerate(reader.converters.items()):
            raw[:, index] = np.fromiter(map(convert, texts[place :: cells.shape[1]]), np.float64, len(raw))
        return raw
    if not are_exact(cells[~is_text]):
        return None
    values = np.empty(cells.shape, object)
    values[is_text] = np.fromiter(texts, object, len(texts))
    for place, (index, convert) in enumerate(reader.converters.items()):
        rows = is_text[:, place]
        raw[~rows, index] = reader.meanings[index].column(cells[~rows, place])
        raw[rows, index] = np.fromiter(map(convert, values[rows, place].tolist()), np.float64)
    return raw
