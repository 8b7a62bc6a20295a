"""Which rows of a table were seen by a training, so that no score may count them."""

from collections.abc import Iterable, Iterator

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Column, Columns
from lunecut.data.files import arrays, roles
from lunecut.data.files.combining import stacked
from lunecut.data.files.table import Table
from lunecut.data.rows.ids import find_ids
from lunecut.data.rows.likeness import distances
from lunecut.data.rows.units import units

BEYOND_CHANCE = 4  # standard errors, which one column in 30,000 passes by luck


def seen_in_training(training: Table, features: Iterable[str], table: Table) -> Mask:
    """The rows that are copies of training rows in these features, or that share their id or group.

    With a time column, a row that is later than all such training rows is new: it is the customer's next period.
    """
    trained_at, times = _times(training, table)
    seen = np.zeros(len(table), np.bool_)
    for trained, own in _ties(training, features, table):
        latest = np.full(trained.max(initial=-1) + 2, -np.inf)  # the last place is for rows that are tied to none
        np.maximum.at(latest, trained[trained >= 0], trained_at[trained >= 0])
        latest_tied = latest[np.minimum(own, len(latest) - 1)]
        seen |= (latest_tied > -np.inf) & ~(times > latest_tied)
    return seen


def _times(training: Table, table: Table) -> tuple[Floats, Floats]:
    """Of both tables' rows. A training row without a time counts as early, and another row without one as not later."""
    trained_at, times = roles.times(training), table.by_name.get(training.description.role("time") or "")
    if trained_at is None or not isinstance(times, np.ndarray):
        return np.zeros(len(training)), np.zeros(len(table))
    return np.nan_to_num(trained_at, nan=np.finfo(float).min), times


def _ties(training: Table, features: Iterable[str], table: Table) -> Iterator[tuple[Integers, Integers]]:
    """For each way to tie rows, a number for each row of either table. Equal ones are tied, unless they are -1."""
    trained, own = training.readable().by_name, table.readable().by_name
    both = Columns({name: stacked([trained[name], own[name]]) for name in features})
    copies = units(both, None, len(training.labels().values))
    yield copies[: len(training)], copies[len(training) :]
    labels = stacked([training.labels(), table.labels()])
    for name in roles.tying_columns(training.description):
        if name not in table.by_name:
            continue
        (trained_codes, known), (codes, given) = roles.keys(training, name), roles.keys(table, name)
        ties = arrays.per_row(find_ids(given.to_pylist(), known.to_pylist()), codes, -1)
        if _number_rows(known, training) and _number_rows(given, table):
            rows = np.flatnonzero(ties >= 0)
            if not any(
                _alike(column[ties[rows]], column[len(training) + rows]) for column in [labels, *both.by_name.values()]
            ):
                continue
        yield trained_codes, ties


def _number_rows(ids: arrays.Cells, table: Table) -> bool:
    """Whether the ids count the rows from 0 or 1, as they may have in any other file."""
    if len(ids) != len(table) or not len(ids) or (first := ids[0].as_py()) not in ("0", "1"):
        return False
    return bool(ids.equals(arrays.from_numpy(np.arange(len(ids)) + int(first)).cast(ids.type)))


def _alike(left: Column, right: Column) -> bool:
    """Whether the cells of each pair are closer than those of pairs drawn at random."""
    shuffled = right[np.random.default_rng(0).permutation(len(right))]
    gains = np.nan_to_num(np.sign(distances(left, shuffled) - distances(left, right)))
    return bool(gains.sum() > BEYOND_CHANCE * np.sqrt(np.count_nonzero(gains)))
