"""HiGHS, set up to be quiet and repeatable."""

from typing import Any

import highspy
import numpy as np

from lunecut.records import Floats, Integers

OPTIMAL = highspy.HighsModelStatus.kOptimal


def new_solver(**options: object) -> Any:
    solver = highspy.Highs()
    for name, value in {"output_flag": False, "parallel": "off", **options}.items():
        solver.setOptionValue(name, value)
    return solver


def add_columns(solver: Any, costs: Floats, lows: Floats, highs: Floats, columns: Floats) -> None:
    """`columns` holds one new column in each of its rows."""
    solver.addCols(len(columns), costs, lows, highs, *_sparse(columns))


def add_rows(solver: Any, lows: Floats, highs: Floats, rows: Floats) -> None:
    solver.addRows(len(rows), lows, highs, *_sparse(rows))


def largest(scores: Floats, among: Integers, count: int) -> Integers:
    """The `count` entries of `among` with the highest scores, highest first."""
    if len(among) > count:
        among = among[np.argpartition(-scores[among], count)[:count]]
    return among[np.argsort(-scores[among], kind="stable")]


def _sparse(vectors: Floats) -> tuple[int, Integers, Integers, Floats]:
    owners, places = np.nonzero(vectors)
    starts = owners.searchsorted(np.arange(len(vectors)))
    return len(places), starts.astype(np.int32), places.astype(np.int32), vectors[owners, places]
