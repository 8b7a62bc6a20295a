"""ARFF, as Weka, OpenML and KEEL write it: declared columns above rows of comma-separated cells."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from lunecut.data.files import arrays
from lunecut.data.files.description import Detected
from lunecut.data.files.formats.delimited import check_rows, read_body
from lunecut.data.files.formats.dialects import Dialect, regular
from lunecut.data.files.grid import NUMBER_BYTES, Grid, ReadContext, trimmed
from lunecut.errors import InvalidInput

_START = re.compile(rb"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@(relation|attribute)\s")
_DATA = re.compile(rb"(?i)[\r\n][ \t]*@data\b[^\r\n]*")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_FIRST_VALUE = re.compile(rf"\{{\s*({_QUOTED}|[^,}}]*)")
_SPARSE_CELL = re.compile(rf"(\d{{1,9}})\s+({_QUOTED}|[^,}}]+)")


def is_arff(data: bytes) -> bool:
    return _START.match(data) is not None


def read_arff(data: bytes, context: ReadContext) -> Grid:
    marker = _DATA.search(data)
    if marker is None:
        raise InvalidInput("The ARFF file has no @data line. Add it above the rows.")
    lines = data[: marker.end()].splitlines()
    declared = [match for line in lines if (match := _ATTRIBUTE.match(line.decode()))]
    if not declared:
        raise InvalidInput("The ARFF file has no @attribute line. Declare its columns.")
    context.check_size(0, len(declared))
    names, kinds = [_unquoted(match[1]) for match in declared], [match[2] for match in declared]
    body = data[marker.end() :]
    check_rows(body, context)
    if b"%" in body:
        body = re.sub(rb"(?m)^[ \t]*%[^\r\n]*", b"", body)
    if re.match(rb"\s*\{", body):
        body = _dense(body, kinds, context)
    quote = "'" if b"'" in body and re.search(rb"[,\r\n] *'", body) else '"'
    body, separator = regular(body, "," if b"," in body else " ", quote)
    detected = Detected(format="arff")
    grid = read_body(body, 0, len(lines) - 1, Dialect(separator, quote, "\\"), names, detected, context)
    nominal = frozenset(index for index, kind in enumerate(kinds) if kind.startswith("{"))
    mixed_quotes = quote == "'" and b'"' in body
    for index, kind in enumerate(kinds):
        if not kind.lower().startswith(("real", "numeric", "integer")) or index == len(kinds) - 1:
            cells = arrays.without(trimmed(grid.columns[index]), ["?"])  # here it is no class, even in the label
            grid.columns[index] = pc.replace_substring_regex(cells, '^"(.*)"$', r"\1") if mixed_quotes else cells
    return replace(grid, categorical=nominal)


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[0] in "'\"" else text


def _dense(body: bytes, kinds: list[str], context: ReadContext) -> bytes:
    """A sparse row such as `{1 x, 3 y}` leaves out zeros, and each nominal column's first value."""
    defaults = [first[1].strip() if (first := _FIRST_VALUE.match(kind)) else "0" for kind in kinds]
    context.check_unpacked(body.count(b"{") * sum(max(len(default) + 1, NUMBER_BYTES) for default in defaults))
    lines = []
    for line in body.splitlines():
        row = defaults.copy() if line.strip() else []
        for index, value in _SPARSE_CELL.findall(line.decode()):
            if int(index) >= len(row):
                raise InvalidInput(f"A sparse ARFF row has a cell {index}, but only {len(row)} columns are declared.")
            row[int(index)] = value
        lines.append(",".join(row).encode())
    return b"\n".join(lines)
