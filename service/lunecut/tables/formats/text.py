"""Bytes become UTF-8 text."""

import codecs
import re

import charset_normalizer
import numpy as np
import pyarrow as pa

from lunecut.errors import InvalidInput

_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_FENCED = re.compile(rb"\s*```\w*\r?\n(.*)```\s*", re.DOTALL)


def as_utf8(data: bytes) -> tuple[bytes, str]:
    """The text without byte order mark or NUL, and the encoding that it had."""
    encoding = "utf-8"
    if not _is_utf8(data):
        found = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "cp1252", "utf_16"], threshold=1.0).best()
        if found is None:
            raise _not_a_table()
        data, encoding = str(found).encode(), found.encoding.replace("_", "-")
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    head = data[:4096]
    if len(_CONTROL.findall(head)) > len(head) / 50 or head.startswith(b"%PDF-"):
        raise _not_a_table()
    if re.match(rb"(?i)\s*<(!doctype|html|\?xml)", head):
        raise InvalidInput("The file is a web page or XML, not a table. Send the table's own file.")
    if fenced := _FENCED.fullmatch(data):
        data = fenced[1]
    if not data or data.isspace():
        raise InvalidInput("The file is empty.")
    return data, encoding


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
