"""How delimited text is split into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from lunecut.data.files.grid import ReadContext
from lunecut.data.files.layout import HEAD_CELLS, HEAD_ROWS, is_value
from lunecut.data.files.names import loose

SAMPLE_BYTES = 2**15
HEAD_BYTES = 2**23
ALL_EVEN = 0.25  # tags such as a;b;c may split every row evenly too, but not the header
BEST_SCORE = 1.5 + ALL_EVEN
WIDE_GAPS = "  "  # columns aligned by two spaces or more, whose cells may hold single ones

# In order of preference, with the handicap of those that also occur in ordinary text.
_CANDIDATES = {"\t": 0.0, ";": 0.0, ",": 0.0, "|": 0.02, " ": 0.04, WIDE_GAPS: 0.05}
_WRAPPED = re.compile(rb'"(?:[^"]++|"")*+"')
_SEPARATOR = re.compile(r"[,;\t|]")
_UNSPLIT = re.compile(r"[,;\t|]|\d +-?\d")

csv.field_size_limit(2**31 - 1)  # the default is less than a long cell of free text


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None = '"'
    escape: str | None = None
    empty_lines: bool = False
    """Whether they are rows. In a single column, an empty line is a missing cell."""

    def rows(self, data: bytes, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the count of lines up to its end."""
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "ignore", newline="")
        reader = csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, escapechar=self.escape, strict=strict
        )
        return ((reader.line_num, row) for row in reader if row or self.empty_lines)

    def head(self, data: bytes) -> list[tuple[int, list[str]]]:
        rows, cells = [], 0
        for line, row in self.rows(data[:HEAD_BYTES]):
            rows.append((line, row))
            cells += len(row) if any(row) else 0
            if cells and (len(rows) >= HEAD_ROWS or (cells > HEAD_CELLS and len(rows) > 24)):
                break
        return rows


def regular(data: bytes, separator: str, quote: str = '"') -> tuple[bytes, str]:
    """The same lines with exactly one separator between cells, and no space between it and a quote."""
    if separator == " ":
        return b"\n".join([b" ".join(line.split()) for line in data.splitlines()]), " "
    if separator == WIDE_GAPS:
        return b"\n".join([re.sub(rb"\s{2,}", b"\t", line.strip()) for line in data.splitlines()]), "\t"
    mark, before = quote.encode(), re.escape(separator.encode())
    if mark in data and re.search(before + rb" +" + mark, data[:HEAD_BYTES]):
        cell = rb"%s(?:[^%s]++|%s%s)*+%s" % ((mark,) * 5)
        data = re.sub(rb"(^|[\r\n%s]) *+(%s)" % (before, cell), rb"\1\2", data)
    return data, separator


def unwrapped(data: bytes) -> bytes:
    """A spreadsheet that opens a file with the wrong separator saves each line as one quoted cell."""
    head = [line for line in data[:SAMPLE_BYTES].splitlines()[:20] if line]
    if len(head) < 2 or not all(_WRAPPED.fullmatch(line) for line in head[1:-1] or head[1:]):
        return data
    if not all(_SEPARATOR.search(line.decode(errors="ignore")) for line in head):
        return data
    lines = (line[1:-1].replace(b'""', b'"') if _WRAPPED.fullmatch(line) else line for line in data.splitlines())
    return b"\n".join(lines)


def find_separator(data: bytes, context: ReadContext) -> str:
    """The separator that gives most lines the same number of tidy cells."""
    sample = _first_lines(data)
    first = loose(sample.splitlines()[0].decode().strip('"')) if sample else ""
    if first and any(first == loose(name) for name in context.names):
        return ","  # a single column
    scores: dict[str, float] = {}
    for separator, handicap in _CANDIDATES.items():
        occurs = separator.encode() in sample or (separator == " " and b"\t" in sample)
        if occurs and max(scores.values(), default=0) < BEST_SCORE - handicap:
            scores[separator] = _score(sample, separator) - handicap
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores and scores[best] > (0.9 if best.isspace() and best != "\t" else 0.3) else ","


def _first_lines(data: bytes) -> bytes:
    size = SAMPLE_BYTES
    while size < min(len(data), 2**21) and max(data.count(b"\n", 0, size), data.count(b"\r", 0, size)) < 10:
        size *= 4
    lines = data[:size].splitlines()
    lines = [line for line in (lines[:-1] if size < len(data) else lines) if line.strip()]
    return b"\n".join(([line for line in lines if not line.startswith(b"#")] or lines)[:HEAD_ROWS])


def _score(sample: bytes, separator: str) -> float:
    """Up to 1 for rows of equal width, more if all are, and up to a half for cells that hold no other separator."""
    text, separator = regular(sample, separator)
    rows = [row for _, row in Dialect(separator).rows(text)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width = max(widths, key=lambda width: (widths[width], width))
    even = [row for row in rows if len(row) == width]
    # A row whose empty last cells were left off, or that has some to spare, still speaks for the separator.
    nearly = sum(1 < len(row) != width for row in rows) / 2
    step = max(1, len(even) * width // 300)
    cells = [cell.strip() for row in even[::step] for cell in row[:100] if cell.strip()]
    # A separator within a cell says nothing if quotes put it there.
    untidy = sum(bool(_UNSPLIT.search(c)) and not is_value(c) and f'"{c}"'.encode() not in sample for c in cells)
    evenness = (len(even) + nearly) / len(rows) + ALL_EVEN * (len(even) == len(rows))
    return evenness + (1 - untidy / max(len(cells), 1)) / 2
