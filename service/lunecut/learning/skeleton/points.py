"""The caller's rows become distinct points, in an order and at a scale that depend on their values alone."""

import numpy as np
from numpy.typing import ArrayLike

from lunecut.core.records import Floats, Integers, Mask
from lunecut.errors import InvalidInput

# The widest column is scaled to span about 2^496. Sums of squares then cannot overflow, and the rest of the range
# of a float is left for short distances.
_SPAN_EXPONENT = 496
_TINY = 2.0**-447  # a float this large is at least 2^−500 from any other


def distinct_points(rows: ArrayLike) -> tuple[Floats, Integers]:
    """The points (distinct, columns that vary), sorted by value and scaled, and each row's point (rows,)."""
    values = _as_floats(rows)
    if len(values) == 0:
        return np.empty((0, 1)), np.empty(0, np.int64)
    lower, upper = _column_range(values)
    if not (np.isfinite(lower).all() and np.isfinite(upper).all()):
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InvalidInput(f"Row {row}, column {column} is {values[row, column]}. Fill it in or drop the row.")
    varies = lower < upper
    if not varies.any():
        return np.zeros((1, 1)), np.zeros(len(values), np.int64)
    if not varies.all():
        values = values.compress(varies, axis=1)
    order, is_new = _sort_rows(values)
    point_of_row = np.empty(len(values), np.int64)
    point_of_row[order] = np.cumsum(is_new) - 1
    with np.errstate(over="ignore", under="ignore"):
        span = min((upper - lower).max(), np.finfo(np.float64).max)
        exponent = _SPAN_EXPONENT - int(np.frexp(span)[1])
        points = values.take(order[is_new], axis=0)
        for part in (exponent // 2, exponent - exponent // 2):  # a power of two changes no digit; 2^exponent may be inf
            points *= 2.0**part
        _refuse_underflow(points, values, exponent)
    return points, point_of_row


def _as_floats(rows: ArrayLike) -> Floats:
    try:
        values = np.asarray(rows)
        if values.dtype.kind not in "biufO":
            raise TypeError
        values = np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InvalidInput("The points are not a dense table of real numbers. Encode other columns first.") from None
    if values.ndim != 2:
        raise InvalidInput(f"The points have shape {values.shape}. Reshape them to (rows, columns).")
    return values


def _refuse_underflow(points: Floats, values: Floats, exponent: int) -> None:
    """Refuse rows that differ only in values too small to square at this scale."""
    if np.count_nonzero(np.abs(values) <= np.ldexp(_TINY, -exponent)) == np.count_nonzero(values == 0):
        return
    if not _sort_rows(np.where(np.abs(points) < _TINY, 0.0, points))[1].all():
        raise InvalidInput("Some rows differ by under 1e-283 of the table's span. Round them, or drop the outliers.")


def _column_range(values: Floats) -> tuple[Floats, Floats]:
    # numpy is slow to reduce a few long columns in row order.
    by_column = np.asfortranarray(values) if values.shape[1] < 16 else values
    return by_column.min(axis=0), by_column.max(axis=0)


def _sort_rows(values: Floats) -> tuple[Integers, Mask]:
    """The rows in lexicographic order, and whether each differs from the one before it."""
    order = np.argsort(values[:, 0])
    keys = values[order, 0]
    if (keys[1:] == keys[:-1]).any():
        # Rewrite each row as bytes that sort as its numbers do: many times faster than lexsort on wide tables.
        bits = (values + 0.0).view(np.int64)  # adding 0 turns −0 into 0
        bits ^= (bits >> 63) | np.iinfo(np.int64).min
        keys = bits.astype(">i8").view(f"S{8 * values.shape[1]}").ravel()
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
    return order, np.r_[True, keys[1:] != keys[:-1]]
