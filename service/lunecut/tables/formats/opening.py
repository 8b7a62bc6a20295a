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
from xml.parsers.expat import ExpatError

from lunecut.errors import InvalidInput, LunecutError
from lunecut.tables.formats.arff import is_arff, read_arff
from lunecut.tables.formats.delimited import read_delimited
from lunecut.tables.formats.json_records import is_json, read_json
from lunecut.tables.formats.parquet import read_parquet
from lunecut.tables.formats.text import as_utf8
from lunecut.tables.formats.workbook import is_workbook, read_workbook
from lunecut.tables.grid import Grid, Request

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
    if data.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise InvalidInput("The file is a tar archive. Send the table alone, or in a zip archive.")
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:100]):
        return read_parquet(data, request).noting(compression=compression)
    data, encoding = as_utf8(data, request)
    read = read_json if is_json(data) else read_arff if is_arff(data) else read_delimited
    return read(data, request).noting(compression=compression, encoding=encoding)


def _unpacked(data: bytes, request: Request) -> tuple[bytes, str | None]:
    if data.startswith(b"\x1f\x8b"):
        return _within_limit(lambda: _blocks(gzip.open(io.BytesIO(data))), request), "gzip"
    if re.match(rb"BZh\d1AY&SY", data):
        return _within_limit(lambda: _streams(data, bz2.BZ2Decompressor), request), "bzip2"
    if data.startswith(b"\xfd7zXZ\x00"):
        return _within_limit(lambda: _streams(data, lzma.LZMADecompressor), request), "xz"
    if data.startswith(_ZIP) and not is_workbook(archive := zipfile.ZipFile(io.BytesIO(data))):
        files = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", name)]
        if len(files) != 1:
            raise InvalidInput(f"The zip archive holds {len(files)} files. Send the table alone.")
        return _within_limit(lambda: _blocks(archive.open(files[0])), request), "zip"
    return data, None


def _blocks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    with stream:
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")


def _streams(data: bytes, start: Callable[[], Any]) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` would end without a word where a later stream starts with damage."""
    source, rest = io.BytesIO(data), b""
    while rest := rest or source.read(io.DEFAULT_BUFFER_SIZE):
        if rest := rest.lstrip(b"\0"):  # padding
            stream = start()
            while not stream.eof:
                if stream.needs_input and not (rest := rest or source.read(io.DEFAULT_BUFFER_SIZE)):
                    raise EOFError
                yield stream.decompress(rest, BLOCK_BYTES)
                rest = stream.unused_data


def _within_limit(unpack: Callable[[], Iterator[bytes]], request: Request) -> bytes:
    """Past a modest size the content is at first only measured, so that one over the limit costs no memory."""
    content, size = io.BytesIO(), 0
    for block in unpack():
        size += len(block)
        request.check_unpacked(size)
        if size <= 32 * BLOCK_BYTES:
            content.write(block)
    if content.tell() < size:
        content.seek(0)
        content.writelines(unpack())
    return content.getvalue()


@contextmanager
def _archive_faults() -> Iterator[None]:
    try:
        yield
    except LunecutError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, ExpatError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise InvalidInput("The packed file is damaged, cut short or encrypted. Save it again.") from None
