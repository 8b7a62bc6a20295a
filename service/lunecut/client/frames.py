"""Frames, files and rows as a request's body, and replies as frames. No frame library is loaded until one is needed."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal, Protocol, TypeAlias, get_args

import msgspec

from lunecut.errors import InvalidInput


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Library: TypeAlias = Literal["pandas", "polars", "pyarrow"]
Data: TypeAlias = ArrowStream | str | os.PathLike[str] | bytes | IO[bytes] | Sequence[Mapping[str, Any] | Sequence[Any]]
"""A frame, a file's path, content or stream, or a list of rows."""
Frame: TypeAlias = Any
"""A DataFrame of pandas or polars, or a Table of pyarrow."""


def library_of(data: object) -> Library | None:
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return next((library for library in get_args(Library) if library in packages), None)


def installed_library() -> Library:
    return next(library for library in get_args(Library) if find_spec(library))  # type: ignore[no-any-return]


def is_rows(data: object) -> bool:
    return isinstance(data, list | tuple) or type(data).__name__ == "ndarray"


@contextmanager
def opened(data: Any) -> Iterator[IO[bytes]]:
    """As a file that can be read again for a retry."""
    with ExitStack() as stack:
        if isinstance(data, str | os.PathLike):
            data = stack.enter_context(Path(data).expanduser().open("rb"))
            if data.seekable():
                yield data
                return
        if isinstance(data, bytes) or is_rows(data):
            yield BytesIO(data if isinstance(data, bytes) else as_json(data))
            return
        file = stack.enter_context(TemporaryFile())
        if library_of(data) == "polars" and hasattr(data, "write_parquet"):  # pyarrow cannot write its categories
            data.write_parquet(file)
        elif library_of(data) == "pandas" or hasattr(data, "__arrow_c_stream__"):
            import_module("pyarrow.parquet").write_table(_arrow_table(data), file)
        elif hasattr(data, "read") and data.read(0) == b"":
            shutil.copyfileobj(data, file)
        else:
            raise InvalidInput(f"Give a frame, a path, bytes, a binary file or rows, not a {type(data).__name__}.")
        file.flush()
        yield file


def as_json(rows: object) -> bytes:
    return msgspec.json.encode(rows, enc_hook=_plain)


def frame_of(columns: Mapping[str, Sequence[Any]], library: Library, index: Any = None) -> Frame:
    module = import_module(library)
    if library == "pandas":
        return module.DataFrame(columns, index=index)
    # A column of numbers may start with a whole one.
    return module.DataFrame(columns, strict=False) if library == "polars" else module.table(columns)


def with_whole_numbers(table: Any) -> Any:
    """An Arrow table with integers in each column of numbers that has no fractions."""
    pa, columns = import_module("pyarrow"), table.columns
    for place, column in enumerate(columns):
        if pa.types.is_floating(column.type):
            with suppress(pa.ArrowInvalid):
                columns[place] = column.cast(pa.int64())
    return pa.Table.from_arrays(columns, table.column_names)


def frame_of_arrow(table: Any, library: Library) -> Frame:
    if library == "pandas":
        return table.to_pandas()
    return import_module("polars").from_arrow(table) if library == "polars" else table


def _arrow_table(frame: Any) -> Any:
    pa = import_module("pyarrow")
    if library_of(frame) != "pandas":
        return pa.table(frame)
    frame = frame.to_frame() if frame.ndim == 1 else frame
    # A named index is a column, and goes first, since the last is the default label.
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])
    arrays = []
    for _, column in frame.items():
        column = _as_python_reads_it(column)
        try:
            arrays.append(pa.array(column))
        except (pa.ArrowException, OverflowError):  # cells of several types, which the service reads as a CSV's
            arrays.append(pa.array(column.astype("string")))
    return pa.table(arrays, list(map(str, frame.columns)))


def _as_python_reads_it(column: Any) -> Any:
    """A period is its first moment, and an interval or a list is text. Arrow would send what they are made of."""
    from lunecut.data.cells.columns import collection_text, is_collection  # which load numpy, as pandas has

    def plain(cell: Any) -> Any:
        if is_collection(type(cell)):
            return cell if isinstance(cell, dict) else collection_text(cell)
        return str(cell) if hasattr(cell, "closed") else getattr(cell, "start_time", cell)

    if hasattr(column.dtype, "categories"):
        return (
            column.astype("string") if column.dtype.categories.dtype.name.startswith(("interval", "period")) else column
        )
    if column.dtype.kind != "O" or hasattr(column.dtype, "storage"):
        return column
    types = set(map(type, column))
    is_plain = not any(is_collection(kind) or kind.__name__ in ("Interval", "Period") for kind in types)
    return column if is_plain else column.astype(object).map(plain, na_action="ignore")


def _plain(value: Any) -> Any:
    """The cells that JSON's encoder does not know: NumPy's and pandas'."""
    if str(value) in ("<NA>", "NaT"):
        return None
    if hasattr(value, "start_time") or hasattr(value, "closed"):  # a period or an interval
        return str(getattr(value, "start_time", value))
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if hasattr(value, "isoformat") or type(value).__name__ == "datetime64":
        return str(value).replace(" ", "T")
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InvalidInput(f"A cell cannot be a {type(value).__name__}.")
