"""Checks on what the caller passes."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from lunecut.errors import InvalidInput
from lunecut.skeleton.compiled import Floats


def as_floats(rows: ArrayLike) -> Floats:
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


def checked_beta(beta: object) -> float:
    if isinstance(beta, bool) or not isinstance(beta, Real) or not 0 < float(beta) < np.inf:
        raise InvalidInput(f"beta is {beta!r}. Give a finite number above 0.")
    return float(beta)


def checked_count(name: str, count: object) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
        raise InvalidInput(f"{name} is {count!r}. Give a whole number of 1 or more.")
    return int(count)
