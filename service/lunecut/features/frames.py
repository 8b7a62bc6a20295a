"""Arrays and data frames from Python callers become typed columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lunecut.errors import InvalidInput
from lunecut.features.columns import Categories, Column, Columns, category_text
from lunecut.records import Integers


def as_columns(table: Any, names: Sequence[str] | None = None) -> Columns:
    """An array's columns are given `names`, or else `column_1`, `column_2` and so on."""
    if isinstance(table, Columns):
        return table
    if hasattr(table, "iloc"):
        named = {str(name): _from_series(series) for name, series in table.items()}
        if len(named) < table.shape[1]:
            raise InvalidInput("Two columns have the same name. Rename one.")
    else:
        array = np.asarray(table, dtype=None if hasattr(table, "dtype") else object)
        if array.ndim != 2:
            raise InvalidInput(f"Expected a 2D array of rows, not a {array.ndim}D one. Reshape your data.")
        names = names or [f"column_{index + 1}" for index in range(array.shape[1])]
        if array.shape[1] != len(names):
            raise InvalidInput(f"Rows have {array.shape[1]} values, but the model has {len(names)} features.")
        named = {name: _from_array(values) for name, values in zip(names, array.T, strict=True)}
    for name, column in named.items():
        if not isinstance(column, Categories) and np.isinf(column).any():
            row = np.isinf(column).argmax()
            raise InvalidInput(f"Row {row}, column {name!r} holds infinity. Use NaN for a missing value.")
    return Columns(named)


def as_labels(labels: Any) -> tuple[NDArray[Any], Integers]:
    """The sorted classes that occur, in the caller's type, and each row's index into them."""
    if isinstance(labels, Categories):
        used, codes = np.unique(labels.codes, return_inverse=True)
        classes, ranks = np.unique(np.array(labels.values, dtype=object)[used], return_inverse=True)
        return classes, ranks[codes]
    values = np.asarray(labels)
    missing = np.asarray(labels.isna()) if hasattr(labels, "isna") else (values != values) | np.equal(values, None)  # type: ignore[call-overload]
    if missing.any():
        raise InvalidInput(f"The label of row {missing.argmax()} is missing (NaN). Leave that row out.")
    return np.unique(values, return_inverse=True)


def _from_series(series: Any) -> Column:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    if series.dtype.kind == "M":
        return _from_array(series.to_numpy("datetime64[us]"))
    codes, values = series.factorize()
    if series.dtype == object and all(map(_is_number, values)):
        return np.append(np.asarray(values, np.float64), np.nan)[codes]  # type: ignore[no-any-return]
    return _categories(codes, list(values))


def _from_array(values: NDArray[Any]) -> Column:
    if values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    if values.dtype.kind == "M":
        return np.asarray((values - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    cells = [None if cell != cell else cell for cell in values.tolist()]
    if all(cell is None or _is_number(cell) for cell in cells):
        return np.array(cells, np.float64)
    return _categories(np.array([-1 if cell is None else row for row, cell in enumerate(cells)]), cells)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def _categories(codes: Integers, values: list[Any]) -> Categories:
    texts: dict[str, int] = {}
    merged = [texts.setdefault(category_text(value), len(texts)) for value in values]
    return Categories(np.array([*merged, -1], np.int32)[codes], list(texts))
