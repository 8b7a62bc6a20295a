"""Large bodies and replies, a block of rows at a time, so that memory follows the block."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Integers
from lunecut.core.settings import Settings
from lunecut.errors import TooLarge
from lunecut.serving.readers.documents import to_json

BLOCK_BYTES = 2**20  # of JSON, which as Python objects takes up to 30 times as much
REPLY_FACTOR = 16  # a reply may be this many times the largest body
_DEPTHS = np.zeros(256, np.int8)
_DEPTHS[list(b"[{")], _DEPTHS[list(b"]}")] = 1, -1
_MARKS = bytes(byte in b'[]{},"' for byte in range(256))
_BACKSLASHES = re.compile(rb"\\*.?", re.DOTALL)
_EMPTY = re.compile(rb"\[\s*\]")


class Limits(NamedTuple):
    rows: int
    columns: int
    other_bytes: int
    """Of one row, and of what a JSON body holds beside its rows."""
    body_bytes: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.max_rows, settings.max_columns, settings.max_json_bytes, settings.max_upload_bytes)

    def check_rows(self, rows: int) -> None:
        if rows > self.rows:
            raise TooLarge(f"The body has more than {self.rows:,} rows. Send fewer, or raise LUNECUT_MAX_ROWS.")

    def check_columns(self, columns: int) -> None:
        if columns > self.columns:
            raise TooLarge(f"The body has more than {self.columns:,} columns. Leave some out.")

    def check_other(self, size: int, what: str) -> None:
        if size > self.other_bytes:
            raise TooLarge(f"{what} is over {self.other_bytes:,} bytes. Send less, or raise LUNECUT_MAX_JSON_BYTES.")

    def check_reply(self, size: int, done: int, rows: int) -> None:
        """The first rows show how large the whole will be."""
        if size * rows > (most := REPLY_FACTOR * self.body_bytes) * done:
            raise TooLarge(f"The reply would be over {most:,} bytes. Send fewer rows, or ask for less of each.")


class JsonArray:
    """A valid JSON array, cut into rows of `width` elements without decoding it. Counting stops past `most` rows."""

    def __init__(self, text: memoryview, width: int, most: int) -> None:
        self.text, self.count = text, 0
        cuts = [np.zeros(1, np.int64)]
        for commas in _outer_commas(text):
            cuts.append(commas[(-self.count - 1) % width :: width].copy())
            self.count += len(commas)
            if self.count > most * width:
                break
        self.count += not _EMPTY.match(text)
        self.cuts = np.concatenate([*cuts, [len(text) - 1]])

    def longest_row(self) -> int:
        return int(np.diff(self.cuts).max())

    def rows(self, start: int, stop: int) -> bytes:
        return b"[" + self.text[self.cuts[start] + 1 : self.cuts[min(stop, len(self.cuts) - 1)]] + b"]"


def _outer_commas(text: memoryview) -> Iterator[Integers]:
    start, depth, quotes = 0, 0, 0
    while start < len(text):
        # A piece never ends inside an escape.
        stop = escape.end() if (escape := _BACKSLASHES.match(text, min(start + BLOCK_BYTES, len(text) - 1))) else 0
        piece = bytes(text[start:stop]).replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        places = np.flatnonzero(np.frombuffer(piece.translate(_MARKS), np.bool_))
        marks = np.frombuffer(piece, np.uint8)[places]
        is_outside = (np.cumsum(marks == ord('"'), dtype=np.int32) + quotes) & 1 == 0
        moves = _DEPTHS[marks] * is_outside
        yield start + places[(marks == ord(",")) & is_outside & (np.cumsum(moves, dtype=np.int32) + depth == 1)]
        start, depth, quotes = stop, depth + int(moves.sum()), (quotes + piece.count(b'"')) & 1


def block_starts(rows: int, size: int, most: int) -> range:
    """For `rows` that take `size` bytes, at `most` that many to a block. No rows make one empty block."""
    return range(0, max(rows, 1), min(most, rows * BLOCK_BYTES // max(size, 1) + 1))


class ReplyColumns(ExitStack):
    """A reply's columns grow side by side, each in a temporary file, until they can be written one after another."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, IO[bytes]] = {}

    def add_bytes(self, name: str, data: bytes | memoryview) -> None:
        if name not in self.files:
            self.files[name] = self.enter_context(TemporaryFile())  # noqa: SIM115
        self.files[name].write(data)

    def add_json(self, name: str, values: list[Any] | NDArray[Any]) -> None:
        self.add_bytes(name, b"," if len(values) and self.size(name) else b"")
        self.add_bytes(name, memoryview(to_json(values))[1:-1])

    def size(self, name: str) -> int:
        return self.files[name].tell() if name in self.files else 0

    def total(self) -> int:
        return sum(map(self.size, self.files))

    def move(self, name: str, output: IO[bytes]) -> None:
        with self.files.pop(name) as file:
            file.seek(0)
            shutil.copyfileobj(file, output)

    def write_object(self, fields: dict[str, Any], arrays: dict[str, str], output: IO[bytes]) -> None:
        """A JSON object of the fields, and under each key of `arrays` the column that it names."""
        output.write(to_json(fields)[:-1])
        for key, name in arrays.items():
            output.write(b',"%b":[' % key.encode())
            self.move(name, output)
            output.write(b"]")
        output.write(b"}")
