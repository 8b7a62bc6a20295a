"""A file's format is told from its content, never from its name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from lunecut.errors import InvalidInput, LunecutError
from lunecut.tables.formats.arff import is_arff, read_arff
from lunecut.tables.formats.delimited import read_delimited
from lunecut.tables.formats.json_records import is_json, read_json
from lunecut.tables.formats.parquet import read_parquet
from lunecut.tables.formats.text import as_utf8
from lunecut.tables.formats.workbook import is_workbook, read_workbook
from lunecut.tables.grid import Grid, Request

_STREAMS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
BLOCK_BYTES = 2**20


def open_grid(data: bytes, request: Request) -> Grid:
    request.check_unpacked(len(data))
    with _archive_faults():
        data, compression = _unpacked(data, request)
        zipped_workbook = data.startswith(_ZIP) and is_workbook(zipfile.ZipFile(io.BytesIO(data)))
        if zipped_workbook or data.startswith(_OLD_EXCEL):
            return read_workbook(data, request, zipped_workbook).noting(compression=compression)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:100]):
        return read_parquet(data, request).noting(compression=compression)
    data, encoding = as_utf8(data, request)
    read = read_json if is_json(data) else read_arff if is_arff(data) else read_delimited
    return read(data, request).noting(compression=compression, encoding=encoding)


def _unpacked(data: bytes, request: Request) -> tuple[bytes, str | None]:
    for name, (magic, open_stream) in _STREAMS.items():
        if re.match(magic, data):
            return _read_within_limit(lambda: open_stream(io.BytesIO(data)), request), name  # noqa: B023
    if data.startswith(_ZIP) and not is_workbook(archive := zipfile.ZipFile(io.BytesIO(data))):
        files = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", name)]
        if len(files) != 1:
            raise InvalidInput(f"The zip archive holds {len(files)} files. Send the table alone.")
        return _read_within_limit(lambda: archive.open(files[0]), request), "zip"
    return data, None


def _read_within_limit(open_stream: Callable[[], IO[bytes]], request: Request) -> bytes:
    """Past a modest size the stream is only measured, so that one over the limit costs no memory."""
    blocks, size = [], 0
    with open_stream() as stream:
        while block := stream.read(BLOCK_BYTES):
            size += len(block)
            request.check_unpacked(size)
            blocks.append(block)
            if size > 32 * BLOCK_BYTES:
                blocks.clear()
    if blocks or not size:
        return b"".join(blocks)
    with open_stream() as stream:
        return stream.read(size)


@contextmanager
def _archive_faults() -> Iterator[None]:
    try:
        yield
    except LunecutError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise InvalidInput("The packed file is damaged, cut short or encrypted. Save it again.") from None
