"""What Python callers hand over: arrays, the frames of pandas, polars and Arrow, and the rows of database drivers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache, lru_cache
from importlib import import_module
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import (
    EXACT_INTEGERS,
    Categories,
    Column,
    Columns,
    Notation,
    Texts,
    category_text,
    collection_text,
    gaps,
    is_collection,
)
from lunecut.data.cells.dates import ISO_FORMAT, LATEST_YEAR, clock_of, clock_seconds, day_in, format_of, read_days
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.kinds import judge_numbers, judge_text
from lunecut.data.cells.leaks import FILLED_IN, find_leaks
from lunecut.data.cells.meaning import is_date, is_missing, meaning_of, refuse_huge_values, with_texts
from lunecut.data.cells.naming import positional
from lunecut.data.cells.raw import CellReader
from lunecut.data.cells.spelling import SPACES
from lunecut.data.cells.times import find_distances, find_time
from lunecut.errors import InvalidInput

FEW_ROWS = 100  # of a frame, up to which pandas takes longer to hand over its columns than its cells
_POLARS_ONLY = ("Object", "Int128", "UInt128")  # types that Arrow lacks
_NUMBERS = meaning_of(Feature(name="", kind="numeric"))


class FrameColumn(NamedTuple):
    """A column in the type that it came in, so that no digit is lost before its feature is known."""

    values: NDArray[Any]
    codes: Integers | None = None
    """If set, the rows index `values`, and -1 is a missing cell."""
    categorical: bool = False
    """The column's type says that it holds categories."""


def as_columns(table: Any, classes: Integers | None = None) -> Columns:
    """Rows to learn from, of the kinds that a file's columns would have. Those without names are `column_1` and so on.

    With the rows' `classes`, identifiers and leaks among named columns are emptied, and listed in `left_out`, and
    dates count as days before the row's time.
    """
    if isinstance(table, Columns):
        return table
    named, by_name, notations, left_out = _named_columns(table, None), {}, {}, {}
    given, rows = {name: _cells(column) for name, column in named.items()}, max(map(len, named.values()), default=0)
    if classes is None or len(classes) != rows:  # the caller refuses labels of another length
        classes, is_judged = np.zeros(rows, np.intp), False
    else:
        is_judged = has_names(table)
    for position, (name, own) in enumerate(given.items()):
        column, notations[name] = _typed(name, own)
        verdict = "numeric"
        if isinstance(column, Categories):
            verdict = "categorical" if own.categorical else judge_text(name, column, classes)
            column = Texts(column.codes, column.values) if verdict == "text" else column
        elif is_judged and notations[name] == Notation():
            verdict = judge_numbers(name, position, column, classes)
            column = _categories(own) if verdict == "categorical" else column
        by_name[name] = column
        if verdict in ("row number", "identifier"):
            left_out[name] = verdict
    if is_judged:
        undeclared = {name: by_name[name] for name, own in given.items() if not (name in left_out or own.categorical)}
        left_out |= {leak.column: FILLED_IN for leak in find_leaks(undeclared, classes) if leak.is_filled_in}
    if not is_judged or len(left_out) == len(given):
        return Columns(by_name, notations)
    # Text that is left out stays text, since as a category each later cell would count as unseen.
    emptied = {name: gaps("text" if isinstance(by_name[name], Categories) else "numeric", rows) for name in left_out}
    columns = Columns(by_name | emptied, notations, left_out=left_out)
    offered = columns.only(by_name.keys() - left_out.keys())
    return replace(columns, before=find_distances(offered, find_time(offered), classes))


def read_rows(reader: CellReader, table: Any) -> Floats:
    """The raw matrix of rows to predict. They are read by name if they have names, and otherwise in order."""
    if (cells := _plain_cells(reader, table)) is not None:
        raw = reader.read(cells)
    elif type(table) is np.ndarray and table.dtype.kind in "iuf" and table.shape[1:] == (len(reader.names),):
        raw = reader.read_numbers(table)
    else:
        columns = list(map(_cells, _named_columns(table, reader.names, reader.optional).values(), reader.features))
        columns = [
            column if feature.kind == "numeric" else _spelled(column, feature.categories)
            for feature, column in zip(reader.features, columns, strict=True)
        ]
        raw = np.array([meaning.column(*own[:2]) for meaning, own in zip(reader.meanings, columns, strict=True)]).T
        raw = with_texts(reader.meanings, reader.distances.taken(raw), lambda index: columns[index][:2])
    refuse_huge_values(reader.features, raw)
    return raw


def _plain_cells(reader: CellReader, table: Any) -> list[Any] | None:
    """Row after row, if that is the quicker way to read them and each is of a type that `CellReader` takes."""
    cells: list[Any] = []
    if type(table) is list:
        absent = [None if name in reader.optional else ... for name in reader.names]  # the last is no plain type
        for row in table:
            if type(row) is dict:
                cells += map(row.get, reader.names, absent)
            elif type(row) in (list, tuple) and len(row) == len(reader.names):
                cells += row
            else:
                return None
    elif hasattr(table, "iloc") and table.ndim == 2 and len(table) <= FEW_ROWS and not reader.has_markers:
        places = _places(tuple(map(str, table.columns.tolist())), reader.names, reader.optional)
        if -1 in places:
            return None
        cells = table.to_numpy(object).take(places, axis=1).ravel().tolist()
        # A float32 or a long whole number may have become a float, which is another category and misses its marker.
        others = (cell for index in reader.converters for cell in cells[index :: len(places)])
        if any(type(cell) is float and (cell % 1 > 0 or abs(cell) >= EXACT_INTEGERS) for cell in others):
            return None
    return cells if cells and all(map(_is_plain, set(map(type, cells)))) else None


@cache
def _is_plain(kind: type) -> bool:
    return kind in (int, float, str, bool, type(None), np.float64, np.int64, Decimal) or issubclass(kind, date)


def _spelled(column: FrameColumn, categories: Sequence[str] = ()) -> FrameColumn:
    """With lists and dicts as the text that a file has for them. Models of 0.2.0 know them as Python prints them."""
    if column.values.dtype != object or not any(map(is_collection, set(map(type, column.values)))):
        return column
    known = set(categories)
    texts = (
        cell if not is_collection(type(cell)) else str(cell) if str(cell) in known else collection_text(cell)
        for cell in column.values
    )
    return column._replace(values=np.fromiter(texts, object, len(column.values)))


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
    return _categories(_cells(groups)).codes


def _typed(name: str, column: FrameColumn) -> tuple[Column, Notation]:
    if not column.categorical and (notation := _quantity_notation(name, column.values)) is not None:
        feature = Feature(name=name, kind="numeric", **notation._replace(latest_year=LATEST_YEAR)._asdict())
        try:
            return meaning_of(feature).column(column.values, column.codes), notation
        except InvalidInput:
            if not notation.date_format:  # whose text only looked like dates
                raise
    return _categories(column), Notation()


def _categories(column: FrameColumn) -> Categories:
    texts: dict[str, int] = {}
    spelled = ("" if is_missing(cell) else category_text(cell) for cell in _spelled(column).values)
    places = np.array(
        [*(texts.setdefault(text, len(texts)) if text.strip(SPACES) else -1 for text in spelled), -1], np.int32
    )
    return Categories(places[:-1] if column.codes is None else places[column.codes], list(texts))


def _quantity_notation(name: str, values: NDArray[Any]) -> Notation | None:
    """None unless the cells that are not missing are all numbers, all dates or all clocks."""
    if values.dtype.kind in "biufmM":
        return Notation(ISO_FORMAT, local_time=True) if values.dtype.kind == "M" else Notation()
    if set(map(type, values)) <= {int, float, type(None)}:
        return Notation()
    sorts, texts = set(), []
    for cell in values:
        if (sort := _sort_of(cell)) == "other":
            return None
        sorts.add(sort)
        if isinstance(cell, str) and sort != "word for missing":
            texts.append(cell.strip(SPACES))
    given = sorts - {"missing", "word for missing"}
    if given == {"date"}:
        return Notation(_date_format(name, texts), local_time=True)
    if given == {"clock"}:
        return Notation(clock=clock_of(texts[:1000]) or "h:mm")
    return Notation() if given == {"number"} or sorts <= {"missing"} else None


def _sort_of(cell: Any) -> str:
    if isinstance(cell, str):
        if day_in(text := cell.strip(SPACES)):
            return "date"
        if clock_seconds(text, "h:mm") < np.inf:
            return "clock"
        return "word for missing" if np.isnan(_NUMBERS.try_cell(cell)) else "other"
    if is_missing(cell):
        return "missing"
    if is_date(cell) or isinstance(cell, time):
        return "date" if is_date(cell) else "clock"
    return "number" if isinstance(cell, Real | Decimal | timedelta) and not isinstance(cell, bool | Enum) else "other"


def _date_format(name: str, texts: list[str]) -> str:
    examples = {day_in(text) or "": text for text in texts if not text[:4].isdigit()}
    if not examples:
        return ISO_FORMAT
    if (days := read_days(list(examples))).is_swappable.any() or days.is_future.any():
        doubt = "have the day or the month first" if days.is_swappable.any() else "lie in this century or the last"
        raise InvalidInput(f"Column {name!r} may {doubt}. Convert its text to dates.")
    return format_of(list(examples.values())[days.is_open.argmax()], days.order)


def _named_columns(table: Any, names: tuple[str, ...] | None, optional: frozenset[str] = frozenset()) -> dict[str, Any]:
    """The columns called `names`, in that order, or else all of them. An `optional` one that is absent is empty."""
    if hasattr(table, "iloc") and table.ndim == 2:
        given, columns = table.columns.tolist(), [series for _, series in table.items()]
    elif hasattr(table, "get_columns") and hasattr(table, "lazy"):  # polars
        given, columns = table.columns, table.get_columns()
    elif hasattr(table, "__arrow_c_stream__") and not hasattr(table, "dtype") and not hasattr(table, "type"):
        table = import_module("pyarrow").table(table)  # only for those who already have an Arrow frame
        given, columns = table.column_names, table.columns
    elif isinstance(table, Mapping):
        given, columns = list(table), list(table.values())
        if any(isinstance(column, str) or not hasattr(column, "__len__") for column in columns):
            raise InvalidInput("Expected a list of rows, not one dict. Put it in a list.")
        if len(set(map(len, columns))) > 1:
            raise InvalidInput("The dict's columns differ in length. Give each one value for every row.")
    elif isinstance(table, np.ndarray) and table.dtype.names and table.ndim == 1:
        given, columns = table.dtype.names, [table[name] for name in table.dtype.names]
    else:
        is_rows = isinstance(table, Iterable) and not hasattr(table, "__array__")
        given, array = _from_rows(table, names, optional) if is_rows else (names, np.asanyarray(table))
        if array.ndim != 2:
            raise InvalidInput(f"Expected a 2D array of rows, not a {array.ndim}D one. Reshape your data.")
        given = given or _positional(array.shape[1])
        if array.shape[1] != len(given):
            raise InvalidInput(f"Rows have {array.shape[1]} values, but the model has {len(given)} features.")
        columns = list((array if np.ma.isMaskedArray(array) else np.asarray(array)).T)
    given = tuple(map(str, given))
    names = given if names is None else names
    columns.append(np.broadcast_to(np.nan, len(columns[0]) if columns else 0))  # at the place -1
    return {name: columns[place] for name, place in zip(names, _places(given, names, optional), strict=True)}


@lru_cache(maxsize=16)
def _places(given: tuple[str, ...], names: tuple[str, ...], optional: frozenset[str]) -> list[int]:
    """Where each of `names` is among `given`, or -1. Order counts only if one side has no real names."""
    places = {name: place for place, name in enumerate(given)}
    if absent := [name for name in names if name not in places]:
        unnamed = all(own in (name, str(n), f"_{n}") for n, (own, name) in enumerate(zip(given, names, strict=False)))
        if len(given) == len(names) and (unnamed or names == _positional(len(names))):
            return list(range(len(names)))
        if needed := [name for name in absent if name not in optional]:
            raise InvalidInput(f"Column {needed[0]!r} is absent. The model needs it.")
    if len(places) < len(given) and (twice := [name for name in names if given.count(name) > 1]):
        raise InvalidInput(f"Two columns have the same name, {twice[0]!r}. Rename one.")
    return [places.get(name, -1) for name in names]


def _positional(count: int) -> tuple[str, ...]:
    return tuple(map(positional, range(count)))


def _keys(row: Any) -> Any:
    """The names of a dict, a named tuple or a driver's row."""
    return row._fields if hasattr(row, "_fields") else row.keys() if hasattr(row, "keys") else None


def _from_rows(
    table: Any, names: tuple[str, ...] | None, optional: frozenset[str]
) -> tuple[tuple[str, ...], NDArray[Any]]:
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
                row = [row.get(name) if learning or name in optional else row[name] for name in names]
            except KeyError as error:
                raise InvalidInput(f"Row {number} lacks {error.args[0]!r}. Use None for a missing value.") from None
        elif (keys := _keys(row)) is not None or described:
            places = _places(described or tuple(map(str, keys)), tuple(map(str, names)), optional)
            row = map([*row, None].__getitem__, places)
        elif isinstance(row, str | bytes) or not isinstance(row, Sequence | np.ndarray) or len(row) != len(names):
            raise InvalidInput(f"Row {number} must be a dict, or a list of {len(names)} values.")
        array[number] = np.fromiter(row, object, len(names))
    return names, array


def _cells(column: Any, feature: Feature | None = None) -> FrameColumn:
    """Without a feature, the column is to be learned from."""
    if hasattr(column, "iloc"):
        return _from_series(column, feature)
    if not hasattr(column, "__array__") or (hasattr(column, "to_list") and str(column.dtype) in _POLARS_ONLY):
        return FrameColumn(np.fromiter(column, object, len(column)))
    if np.ma.isMaskedArray(column):
        return _with_gaps(column.filled(0), np.ma.getmaskarray(column))
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return _from_arrow(column, feature)
    return FrameColumn(np.asarray(column))


def _from_series(series: Any, feature: Feature | None) -> FrameColumn:
    dtype = series.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(series.array.__arrow_array__(), feature)
    if hasattr(dtype, "categories"):
        return FrameColumn(np.asarray(dtype.categories), series.array.codes, categorical=True)
    if dtype.kind in "iufb":
        if not hasattr(dtype, "numpy_dtype"):
            return FrameColumn(np.asarray(series), categorical=dtype.kind == "b")
        return _with_gaps(series.to_numpy(dtype.numpy_dtype, na_value=0), np.asarray(series.isna()))
    if dtype.kind in "mM":
        if getattr(dtype, "tz", None) and (feature is None or feature.local_time):
            series = series.dt.tz_localize(None)
        return FrameColumn(series.to_numpy("datetime64[us]" if dtype.kind == "M" else None))
    if not hasattr(dtype, "storage"):  # which only the types for strings have
        values = series.to_numpy(object)
        # A feature looks a text up as quickly as pandas would. And to factorize, True and 1 are the same.
        if feature or set(map(type, values[~np.asarray(series.isna())])) != {str}:
            return FrameColumn(values)
    codes, distinct = series.factorize()
    return FrameColumn(np.asarray(distinct, object), codes)


def _from_arrow(column: Any, feature: Feature | None) -> FrameColumn:
    import pyarrow as pa

    kind = (column := pa.chunked_array(column)).type
    if pa.types.is_dictionary(kind):
        column = column.combine_chunks()
        values, places, _ = _from_arrow(column.dictionary, feature or _NUMBERS.feature)
        codes = column.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return FrameColumn(values, codes if places is None else np.append(places, -1)[codes], categorical=True)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        texts = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
        return FrameColumn(np.array(texts.dictionary.to_pylist(), object), texts.indices.fill_null(-1).to_numpy())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _with_gaps(column.fill_null(pa.scalar(0).cast(kind)).to_numpy(), column.is_null().to_numpy())
    if getattr(kind, "tz", None) and (feature is None or feature.local_time):
        column = import_module("pyarrow.compute").local_timestamp(column)
    if pa.types.is_floating(kind) or pa.types.is_date(kind) or hasattr(kind, "tz") or pa.types.is_duration(kind):
        return FrameColumn(column.to_numpy())
    return FrameColumn(np.fromiter(column.to_pylist(), object, len(column)))


def _with_gaps(values: NDArray[Any], absent: NDArray[np.bool_]) -> FrameColumn:
    codes = np.where(absent, -1, np.cumsum(~absent) - 1) if absent.any() else None
    return FrameColumn(values if codes is None else values[~absent], codes, categorical=values.dtype.kind == "b")
