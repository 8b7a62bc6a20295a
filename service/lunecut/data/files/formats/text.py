"""Bytes become UTF-8 text."""

import codecs
import re

import chardet
import numpy as np
import pyarrow as pa

from lunecut.data.files.grid import ReadContext
from lunecut.errors import InvalidInput

# A few accents among digits are too little evidence: chardet then scores many code pages within this much of each
# other, and alone it reads `Köln` as Chinese and `Variété` as Thai.
WESTERN_HEAD_START = 0.02

_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_FENCED = re.compile(rb"\s*```\w*\r?\n(.*)```\s*", re.DOTALL)


def as_utf8(data: bytes, context: ReadContext) -> tuple[bytes, str]:
    """The text without byte order mark or NUL, and the encoding that it had."""
    encoding = context.options.encoding or "utf-8"
    if encoding != "utf-8" or not _is_utf8(data):
        encoding = context.options.encoding or _likeliest_encoding(data, context.earlier.encoding)
        try:
            data = data.decode(encoding).encode()
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InvalidInput(
                f"Line {line:,} is not {encoding} text.", "Save as UTF-8, or set encoding=.", encoding=()
            ) from None
    if has_nul := b"\0" in data:
        data = data.replace(b"\0", b"")
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    head = data[:4096]
    may_be_binary = has_nul or encoding != "utf-8"  # a binary file is all but never plain UTF-8
    if (may_be_binary and len(_CONTROL.findall(head)) > len(head) / 50) or head.startswith(b"%PDF-"):
        raise _not_a_table()
    if re.match(rb"(?i)\s*<(!doctype|html|\?xml)", head):
        raise InvalidInput("The file is a web page or XML, not a table. Send the table's own file.")
    if fenced := _FENCED.fullmatch(data):
        data = fenced[1]
    if not data or data.isspace():
        raise InvalidInput("The file is empty.")
    return data, encoding


def _likeliest_encoding(data: bytes, earlier: str | None) -> str:
    """A few rows say little of their code page, so that of the earlier file holds, unless this one is UTF-16."""
    if earlier and not earlier.startswith("utf") and b"\0" not in data[:1000]:
        return earlier
    first = int((np.frombuffer(data, np.uint8) > 127).argmax())
    telling = data[first - first % 1024 :]  # chardet reads only the start, which may be all ASCII
    guesses = chardet.detect_all(telling, ignore_threshold=True, prefer_superset=True, compat_names=False)
    best = max(guesses, key=lambda guess: guess["confidence"] + WESTERN_HEAD_START * (guess["encoding"] == "cp1252"))
    if best["encoding"] is None:
        raise _not_a_table()
    return best["encoding"]


def _is_utf8(data: bytes) -> bool:
    """Checked in place: a decoded copy of a large file would take up to four times its size."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _not_a_table() -> InvalidInput:
    return InvalidInput("The file is not a table that can be read. Send CSV in UTF-8, xlsx, Parquet, ARFF or JSON.")
