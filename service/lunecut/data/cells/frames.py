"""What Python callers hand over: arrays, the frames of pandas, polars and Arrow, and the rows of database drivers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache, lru_cache, partial
from itertools import repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories, Column, Columns, Notation, Texts, category_text
from lunecut.data.cells.dates import ISO_FORMAT
from lunecut.data.cells.free_text import is_free_text
from lunecut.data.cells.meaning import Meaning, is_date, is_missing, meaning_of, refuse_huge_values, with_texts
from lunecut.data.cells.raw import EXACT, CellReader
from lunecut.data.cells.schema import Feature
from lunecut.data.cells.spelling import SPACES
from lunecut.errors import InvalidInput

FEW_ROWS = 100  # of a frame, up to which pandas takes longer to hand over its columns than its cells
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_POLARS_ONLY = ("Object", "Int128", "UInt128")  # types that Arrow lacks
_COLLECTIONS = {list, dict, set, bytearray, np.ndarray}
_DATES = meaning_of(Feature(name="", kind="numeric", date_format=ISO_FORMAT))


class Cells(NamedTuple):
    """A column in the type that it came in, so that no digit is lost before its feature is known."""

    values: NDArray[Any]
    codes: Integers | None = None
    """If set, the rows index `values`, and -1 is a missing cell."""
    categorical: bool = False
    """The column's type says that it holds categories."""


def as_columns(table: Any) -> Columns:
    """Rows to learn from. Columns that have no names are `column_1`, `column_2` and so on."""
    if isinstance(table, Columns):
        return table
    typed = {name: _typed(name, cells) for name, cells in _named_cells(table, None).items()}
    return Columns({name: pair[0] for name, pair in typed.items()}, {name: pair[1] for name, pair in typed.items()})


def read_rows(reader: CellReader, table: Any) -> Floats:
    """The raw matrix of rows to predict. They are read by name if they have names, and otherwise in order."""
    if (cells := _plain_cells(reader, table)) is not None:
        raw = reader.read(cells)
    elif type(table) is np.ndarray and table.dtype.kind in "iuf" and table.shape[1:] == (len(reader.names),):
        raw = reader.read_numbers(table)
    else:
        columns = list(_named_cells(table, reader.names).values())
        raw = np.array([_read(meaning, cells) for meaning, cells in zip(reader.meanings, columns, strict=True)]).T
        raw = with_texts(reader.meanings, raw, lambda index: columns[index][:2])
    refuse_huge_values(reader.features, raw)
    return raw


def _plain_cells(reader: CellReader, table: Any) -> list[Any] | None:
    """Row after row, if that is the quicker way to read them and each is of a type that `CellReader` takes."""
    cells: list[Any] = []
    if type(table) is list:
        for row in table:
            if type(row) is dict:
                cells += map(row.get, reader.names, repeat(...))  # which is no plain type
            elif type(row) in (list, tuple) and len(row) == len(reader.names):
                cells += row
            else:
                return None
    elif hasattr(table, "iloc") and table.ndim == 2 and len(table) <= FEW_ROWS and not reader.has_markers:
        places = _places(tuple(map(str, table.columns.tolist())), reader.names)
        cells = table.to_numpy(object).take(places, axis=1).ravel().tolist()
        # A float32 or a long whole number may have become a float, which is another category and misses its marker.
        others = (cell for index in reader.converters for cell in cells[index :: len(places)])
        if any(type(cell) is float and (cell % 1 > 0 or abs(cell) >= EXACT) for cell in others):
            return None
    return cells if cells and all(map(_is_plain, set(map(type, cells)))) else None


@cache
def _is_plain(kind: type) -> bool:
    return kind in (int, float, str, bool, type(None), np.float64, np.int64, Decimal) or issubclass(kind, date)


def _read(meaning: Meaning, cells: Cells) -> Floats:
    try:
        return meaning.column(cells.values, cells.codes)
    except InvalidInput:
        if meaning.feature.kind == "numeric":
            raise
    texts = (category_text(cell) if type(cell) in _COLLECTIONS else cell for cell in cells.values)  # as in training
    return meaning.column(np.fromiter(texts, object, len(cells.values)), cells.codes)


def has_names(table: Any) -> bool:
    if isinstance(table, list | tuple):
        return bool(table) and _keys(table[0]) is not None
    marks = ("iloc", "__arrow_c_stream__", "keys", "fetchall")
    return any(hasattr(table, mark) for mark in marks) or bool(isinstance(table, np.ndarray) and table.dtype.names)


def as_labels(labels: Any) -> tuple[NDArray[Any], Integers]:
    """The sorted classes that occur, in the caller's type, and each row's index into them."""
    if isinstance(labels, Categories):
        used, codes = np.unique(labels.codes, return_inverse=True)
        classes, ranks = np.unique(np.array(labels.values, dtype=object)[used], return_inverse=True)
        return classes, ranks[codes]
    values = np.asarray(labels)
    missing = np.fromiter(map(is_missing, values.flat), bool) if values.dtype == object else values != values
    if missing.any():
        raise InvalidInput(f"The label of row {missing.argmax()} is missing (NaN). Leave that row out.")
    return np.unique(values, return_inverse=True)


def as_groups(groups: Any, rows: int) -> Integers | None:
    """Each row's group as a number, from keys of any type. A missing key is -1, a row that stands alone."""
    if groups is None:
        return None
    if isinstance(groups, str) or np.shape(groups) != (rows,):
        raise InvalidInput(f"groups has the shape {np.shape(groups)}. Give one group for each of the {rows} rows.")
    column, _ = _typed("groups", _from_sequence(groups)._replace(categorical=True))
    assert isinstance(column, Categories)
    return column.codes


def _typed(name: str, cells: Cells) -> tuple[Column, Notation]:
    values, codes, categorical = cells
    if not categorical and (notation := _quantity_notation(values)) is not None:
        feature = Feature(name=name, kind="numeric", date_format=notation.date_format)
        return meaning_of(feature).column(values, codes), notation
    texts: dict[str, int] = {}
    spelled = ("" if is_missing(cell) else category_text(cell) for cell in values)
    merged = [texts.setdefault(text, len(texts)) if text.strip(SPACES) else -1 for text in spelled]
    places = np.array([*merged, -1], np.int32)
    rows = places[:-1] if codes is None else places[codes]
    is_text = not categorical and is_free_text(name, list(texts), int(np.count_nonzero(rows >= 0)))
    return (Texts if is_text else Categories)(rows, list(texts)), Notation()


def _quantity_notation(values: NDArray[Any]) -> Notation | None:
    """None unless the cells that are not missing are all numbers or all dates."""
    if values.dtype.kind in "biufmM":
        return Notation(ISO_FORMAT if values.dtype.kind == "M" else None)
    if set(map(type, values)) <= {int, float, type(None)}:
        return Notation()
    sorts = set()
    for cell in values:
        sorts.add(sort := _sort_of(cell))
        if sort == "other":
            return None
    if "date" in sorts:
        return None if "number" in sorts else Notation(ISO_FORMAT)
    return None if "word for missing" in sorts and "number" not in sorts else Notation()


def _sort_of(cell: Any) -> str:
    if isinstance(cell, str):
        days = _DATES.try_cell(cell)
        return "word for missing" if days != days else "date" if days < np.inf and _ISO_DATE.match(cell) else "other"
    if is_missing(cell):
        return "missing"
    if is_date(cell):
        return "date"
    return "number" if isinstance(cell, Real | Decimal | timedelta) and not isinstance(cell, bool | Enum) else "other"


def _named_cells(table: Any, names: tuple[str, ...] | None) -> dict[str, Cells]:
    """The columns called `names`, in that order, or else all of them."""
    convert: Callable[[Any], Cells]
    if hasattr(table, "iloc") and table.ndim == 2:
        given, columns = table.columns.tolist(), [series for _, series in table.items()]
        convert = partial(_from_series, learning=names is None)
    elif hasattr(table, "get_columns") and hasattr(table, "lazy"):  # polars
        given, columns, convert = table.columns, table.get_columns(), _from_sequence
    elif hasattr(table, "__arrow_c_stream__") and not hasattr(table, "dtype") and not hasattr(table, "type"):
        import pyarrow as pa  # only for those who already have an Arrow frame

        table = pa.table(table)
        given, columns, convert = table.column_names, table.columns, _from_arrow
    elif isinstance(table, Mapping):
        given, columns, convert = list(table), list(table.values()), _from_sequence
        if any(isinstance(column, str) or not hasattr(column, "__len__") for column in columns):
            raise InvalidInput("Expected a list of rows, not one dict. Put it in a list.")
        if len(set(map(len, columns))) > 1:
            raise InvalidInput("The dict's columns differ in length. Give each one value for every row.")
    elif isinstance(table, np.ndarray) and table.dtype.names and table.ndim == 1:
        given, columns, convert = table.dtype.names, [table[name] for name in table.dtype.names], _from_sequence
    else:
        is_rows = isinstance(table, Iterable) and not hasattr(table, "__array__")
        given, array = _from_rows(table, names) if is_rows else (names, np.asanyarray(table))
        if array.ndim != 2:
            raise InvalidInput(f"Expected a 2D array of rows, not a {array.ndim}D one. Reshape your data.")
        given = given or _positional(array.shape[1])
        if array.shape[1] != len(given):
            raise InvalidInput(f"Rows have {array.shape[1]} values, but the model has {len(given)} features.")
        columns, convert = list((array if np.ma.isMaskedArray(array) else np.asarray(array)).T), _from_sequence
    given = tuple(map(str, given))
    names = given if names is None else names
    return {name: convert(columns[place]) for name, place in zip(names, _places(given, names), strict=True)}


@lru_cache(maxsize=16)
def _places(given: tuple[str, ...], names: tuple[str, ...]) -> list[int]:
    """Where each of `names` is among `given`. Order counts only if one side has no real names."""
    places = {name: place for place, name in enumerate(given)}
    if absent := [name for name in names if name not in places]:
        unnamed = all(own in (name, str(n), f"_{n}") for n, (own, name) in enumerate(zip(given, names, strict=False)))
        if len(given) == len(names) and (unnamed or names == _positional(len(names))):
            return list(range(len(names)))
        raise InvalidInput(f"Column {absent[0]!r} is absent. The model needs it.")
    if len(places) < len(given) and (twice := [name for name in names if given.count(name) > 1]):
        raise InvalidInput(f"Two columns have the same name, {twice[0]!r}. Rename one.")
    return [places[name] for name in names]


def _positional(count: int) -> tuple[str, ...]:
    return tuple(f"column_{index + 1}" for index in range(count))


def _keys(row: Any) -> Any:
    """The names of a dict, a named tuple or a driver's row."""
    return row._fields if hasattr(row, "_fields") else row.keys() if hasattr(row, "keys") else None


def _from_rows(table: Any, names: tuple[str, ...] | None) -> tuple[tuple[str, ...], NDArray[Any]]:
    described = tuple(column[0] for column in getattr(table, "description", None) or ())  # a cursor has these
    rows, learning = list(table), names is None
    if rows and not names and isinstance(rows[0], Mapping):
        names = tuple(dict.fromkeys(key for row in rows if isinstance(row, Mapping) for key in row))
    elif not names:
        first = rows[0] if rows else ()
        names = tuple(_keys(first) or described) or _positional(len(first) if hasattr(first, "__len__") else 0)
    array = np.empty((len(rows), len(names)), object)
    for number, row in enumerate(rows):
        if isinstance(row, Mapping):
            try:
                row = [row.get(name) if learning else row[name] for name in names]
            except KeyError as error:
                raise InvalidInput(f"Row {number} lacks {error.args[0]!r}. Use None for a missing value.") from None
        elif (keys := _keys(row)) is not None or described:
            row = list(map(list(row).__getitem__, _places(described or tuple(map(str, keys)), tuple(map(str, names)))))
        elif isinstance(row, str | bytes) or not isinstance(row, Sequence | np.ndarray) or len(row) != len(names):
            raise InvalidInput(f"Row {number} must be a dict, or a list of {len(names)} values.")
        array[number] = np.fromiter(row, object, len(names))
    return names, array


def _from_sequence(column: Any) -> Cells:
    if hasattr(column, "iloc"):
        return _from_series(column)
    if not hasattr(column, "__array__") or (hasattr(column, "to_list") and str(column.dtype) in _POLARS_ONLY):
        return Cells(np.fromiter(column, object, len(column)))
    if np.ma.isMaskedArray(column):
        return _with_gaps(column.filled(0), np.ma.getmaskarray(column))
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        import pyarrow as pa

        return _from_arrow(pa.chunked_array(column))
    return Cells(np.asarray(column))


def _from_series(series: Any, learning: bool = True) -> Cells:
    dtype = series.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(series.array.__arrow_array__())
    if hasattr(dtype, "categories"):
        return Cells(np.asarray(dtype.categories), series.array.codes, categorical=True)
    if dtype.kind in "iufb":
        if not hasattr(dtype, "numpy_dtype"):
            return Cells(np.asarray(series), categorical=dtype.kind == "b")
        return _with_gaps(series.to_numpy(dtype.numpy_dtype, na_value=0), np.asarray(series.isna()))
    if dtype.kind in "mM":
        return Cells(series.to_numpy("datetime64[us]" if dtype.kind == "M" else None))
    if not hasattr(dtype, "storage"):  # which only the types for strings have
        values = series.to_numpy(object)
        # A feature looks a text up as quickly as pandas would. And to factorize, True and 1 are the same.
        if not learning or set(map(type, values[~np.asarray(series.isna())])) != {str}:
            return Cells(values)
    codes, distinct = series.factorize()
    return Cells(np.asarray(distinct, object), codes)


def _from_arrow(column: Any) -> Cells:
    import pyarrow as pa

    kind = column.type
    if pa.types.is_dictionary(kind):
        column = column.combine_chunks()
        values, places, _ = _from_arrow(pa.chunked_array([column.dictionary]))
        codes = column.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return Cells(values, codes if places is None else np.append(places, -1)[codes], categorical=True)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        texts = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
        return Cells(np.array(texts.dictionary.to_pylist(), object), texts.indices.fill_null(-1).to_numpy())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _with_gaps(column.fill_null(pa.scalar(0).cast(kind)).to_numpy(), column.is_null().to_numpy())
    if pa.types.is_floating(kind) or pa.types.is_date(kind) or hasattr(kind, "tz") or pa.types.is_duration(kind):
        return Cells(column.to_numpy())
    return Cells(np.fromiter(column.to_pylist(), object, len(column)))


def _with_gaps(values: NDArray[Any], gaps: NDArray[np.bool_]) -> Cells:
    codes = np.where(gaps, -1, np.cumsum(~gaps) - 1) if gaps.any() else None
    return Cells(values if codes is None else values[~gaps], codes, categorical=values.dtype.kind == "b")
