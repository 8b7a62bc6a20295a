"""A file becomes a grid with a name for each column. Its format is told from its content, never from its name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from xml.parsers.expat import ExpatError

from lunecut.core.options.reading import ReadOptions
from lunecut.data.cells.naming import positional
from lunecut.data.files import arrays
from lunecut.data.files.formats.arff import is_arff, read_arff
from lunecut.data.files.formats.delimited import read_delimited
from lunecut.data.files.formats.json_records import is_json, read_json
from lunecut.data.files.formats.parquet import read_parquet
from lunecut.data.files.formats.text import as_utf8
from lunecut.data.files.formats.workbook import is_workbook, read_workbook
from lunecut.data.files.formulas import unescaped
from lunecut.data.files.grid import Grid, ReadContext, trimmed
from lunecut.data.files.names import match_columns, numbered, quoted, tidy
from lunecut.errors import InvalidInput, LunecutError, TooLarge

FORM_OPTIONS = {"separator", "header", "skip_rows", "sheet"}
_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
BLOCK_BYTES = 2**20


def open_named(data: bytes, context: ReadContext, orders: Sequence[Sequence[str]] = ()) -> Grid:
    """`orders` are the lists of names that the file may have, the longest first.

    A file without a header takes the first that fits it.
    """
    grid = _open_grid(data, context)
    if not len(grid):
        if not (context.every_row and grid.detected.header):  # a day may have no rows to predict
            raise InvalidInput("The file has no data rows.")
        if not grid.names:  # JSON records, which name their columns in each row
            grid = replace(grid, names=list(context.names), columns=[arrays.from_texts([]) for _ in context.names])
    names = unescaped(arrays.from_texts(list(map(tidy, grid.names)))).to_pylist()
    used = [index for index, name in enumerate(names) if name or _has_values(grid.columns[index])]
    if not grid.detected.header:
        width = used[-1] + 1 if used else 0
        fitting = (order for size in (len(names), width) for order in orders if len(order) == size)
        names = list(next(fitting, [""] * width))
        used = list(range(len(names)))
    context.check_size(len(grid), len(used))
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated and context.options.duplicate_names is None:
        raise InvalidInput(
            f"Several columns are named {quoted(repeated[0])}.",
            "Rename them, or set duplicate_names=number to tell them apart, or header=false if that row is data.",
            duplicate_names=(),
            header=(),
        )
    names = numbered([names[index] or positional(index) for index in used])
    spellings = {found: name for name, found in match_columns(orders[0] if orders else (), names).items()}
    return replace(
        grid,
        names=[spellings.get(name, name) for name in names],
        columns=[grid.columns[index] for index in used],
        categorical=frozenset(place for place, index in enumerate(used) if index in grid.categorical),
    )


def open_like(
    data: bytes, context: ReadContext, orders: Sequence[Sequence[str]], needed: Sequence[str], earlier: ReadOptions
) -> Grid:
    """The options that gave the earlier file's form apply only if needed, since this one may be our own download."""
    given = context.options.model_dump(include=FORM_OPTIONS, exclude_none=True)
    form = earlier.model_dump(include=FORM_OPTIONS - set(given), exclude_none=True)
    attempts = [{"sheet": form["sheet"]}] if "sheet" in form else []
    attempts += [{}, form] if set(form) - {"sheet"} else [{}]
    outcomes: list[Grid | InvalidInput] = []
    for attempt in attempts:
        try:
            grid = open_named(data, replace(context, options=context.options.model_copy(update=attempt)), orders)
        except TooLarge:
            raise
        except InvalidInput as refusal:
            outcomes.append(refusal)
            continue
        if set(needed) <= set(grid.names):
            return grid
        outcomes.append(grid)
    outcome = outcomes[attempts.index({})]
    if isinstance(outcome, InvalidInput):
        raise outcome
    return outcome


def _has_values(cells: arrays.Cells) -> bool:
    return any(trimmed(part).null_count < len(part) for part in (cells[:1], cells))


def _open_grid(data: bytes, context: ReadContext) -> Grid:
    context.check_unpacked(len(data))
    with _archive_faults():
        data, compression = _unpacked(data, context)
        zipped_workbook = data.startswith(_ZIP) and is_workbook(zipfile.ZipFile(io.BytesIO(data)))
        if zipped_workbook or data.startswith(_OLD_EXCEL):
            return read_workbook(data, context, zipped_workbook).noting(compression=compression)
    if data.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise InvalidInput("The file is a tar archive. Send the table alone, or in a zip archive.")
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:100]):
        return read_parquet(data, context).noting(compression=compression)
    data, encoding = as_utf8(data, context)
    read = read_json if is_json(data) else read_arff if is_arff(data) else read_delimited
    return read(data, context).noting(compression=compression, encoding=encoding)


def _unpacked(data: bytes, context: ReadContext) -> tuple[bytes, str | None]:
    if data.startswith(b"\x1f\x8b"):
        return _within_limit(_blocks(gzip.open(io.BytesIO(data))), context), "gzip"
    if re.match(rb"BZh\d1AY&SY", data):
        return _within_limit(_streams(data, bz2.BZ2Decompressor), context), "bzip2"
    if data.startswith(b"\xfd7zXZ\x00"):
        return _within_limit(_streams(data, lzma.LZMADecompressor), context), "xz"
    if data.startswith(_ZIP) and not is_workbook(archive := zipfile.ZipFile(io.BytesIO(data))):
        files = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", name)]
        if len(files) != 1:
            raise InvalidInput(f"The zip archive holds {len(files)} files. Send the table alone.")
        return _within_limit(_blocks(archive.open(files[0])), context), "zip"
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


def _within_limit(blocks: Iterator[bytes], context: ReadContext) -> bytes:
    """Past a modest size the content waits on disk, so that one over the limit costs no memory."""
    with SpooledTemporaryFile(32 * BLOCK_BYTES) as content:
        for block in blocks:
            context.check_unpacked(content.tell() + len(block))
            content.write(block)
        content.seek(0)
        return content.read()


@contextmanager
def _archive_faults() -> Iterator[None]:
    try:
        yield
    except LunecutError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, ExpatError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise InvalidInput("The packed file is damaged, cut short or encrypted. Save it again.") from None
