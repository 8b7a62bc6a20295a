"""What a workbook would take in memory, told before it is opened.

calamine lays a sheet out as a full rectangle, with its own copy of each text. One far-off cell, or one long text that
many cells share, could take all memory.
"""

import io
import re
import zipfile
from xml.parsers import expat

from lunecut.data.files.formats.trial import opens_within
from lunecut.data.files.grid import ReadContext
from lunecut.errors import TooLarge

CELL_BYTES = 16  # a little under the shortest cell in a sheet's XML, so that no full sheet is refused by this alone
NARROW = 8  # columns that are not worth counting

_FAR_CELL = re.compile(rb'<(?:\w+:)?c r="([I-Z]|[A-Z]{2,3})\d+"[^>]*[^/]>')
_LAST_CELL = re.compile(rb'.*<(?:\w+:)?c r="[A-Z]+(\d+)"[^>]*[^/]>', re.DOTALL)
_SHARED_CELL = re.compile(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,9})<')
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b(?:/>|.*?(?:</(?:\w+:)?si>|\Z))", re.DOTALL)
SHORT_TEXT_BYTES = 100  # shared by any number of cells, it takes a few times the XML's size at most
# The memory that a binary workbook may take, in multiples of the limit on bytes. calamine holds its text and its empty
# cells twice, and a full cell, which can be 6 bytes of the file, takes up to 8 times CELL_BYTES.
LEAST_MEMORY, MOST_MEMORY = 2, 8
MEMORY_PER_BYTE = 32


def check_workbook(data: bytes, context: ReadContext, zipped: bool) -> None:
    size, limit = len(data), context.limits.max_upload_bytes
    if zipped:
        archive = zipfile.ZipFile(io.BytesIO(data))
        context.check_unpacked(size := sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.bin" not in map(str.lower, archive.namelist()):
            _check_xml(archive, context)
            return
    if not opens_within(data, min(LEAST_MEMORY * limit + MEMORY_PER_BYTE * size, MOST_MEMORY * limit)):
        raise TooLarge(f"The workbook is over {limit:,} bytes unpacked. Send a sample, or save the sheet as CSV.")


def _check_xml(archive: zipfile.ZipFile, context: ReadContext) -> None:
    long_texts: dict[bytes, int] = {}
    for name in archive.namelist():
        if name.lower() == "xl/sharedstrings.xml":
            texts = enumerate(_SHARED_TEXT.finditer(archive.read(name)))
            long_texts = {b"%d" % number: size for number, text in texts if (size := len(text[0])) > SHORT_TEXT_BYTES}
    for member in archive.infolist():
        rows, columns, copied, rest = 0, NARROW, 0, b""
        repeats = _Repeats(context) if member.filename == "content.xml" else None
        with archive.open(member) as stream:  # reading to the end also proves the stated size
            while block := stream.read(2**20):
                if repeats:
                    repeats.parser.Parse(block)
                elif member.filename.startswith("xl/worksheets/"):
                    text, rest = rest + block, block[-200:]
                    columns = max([columns, *map(_column_number, set(_FAR_CELL.findall(text)))])
                    rows = max(rows, int(last[1][:12]) if (last := _LAST_CELL.match(text)) else 0)
                    if long_texts:
                        copied += sum(long_texts.get(number, 0) for number in _SHARED_CELL.findall(text))
        context.check_unpacked(max(copied, rows * columns * CELL_BYTES))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


class _Repeats:
    """OpenDocument writes like cells, and like rows, once with a count."""

    def __init__(self, context: ReadContext) -> None:
        self.context, self.parser = context, expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.CharacterDataHandler = self._start, self._text
        self.row = self.column = self.width = self.rows = self.cells = self.copied = 0

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self.row = self.width = 0
        elif tag == "table:table-row":
            self.rows = abs(int(attributes.get("table:number-rows-repeated", 1)))
            self.row, self.column = self.row + self.rows, 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self.cells = abs(int(attributes.get("table:number-columns-repeated", 1)))
            self.column += self.cells
            if "office:value-type" in attributes:
                self.width = max(self.width, self.column)
                self.context.check_unpacked(self.row * self.width * CELL_BYTES)
                self._text(attributes.get("office:string-value", ""))

    def _text(self, text: str) -> None:
        self.copied += self.rows * self.cells * len(text.strip())
        self.context.check_unpacked(self.copied)
