"""What follows from a table's time: the dates that count from it, and the rows that are too new."""

from dataclasses import replace

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells import telling
from lunecut.data.cells.times import find_distances
from lunecut.data.files.description import TableDescription
from lunecut.data.files.table import Table

QUIET, SURE_COUNT = 0.1, 12  # chance gives a tenth of twelve expected rows once in 12,000 times
LEAST_RIPE = 0.3  # of the rows


def with_distances(table: Table, like: TableDescription | None) -> Table:
    """The columns that count as time before another. Those of an earlier file count as they did there."""
    description, time = table.description, table.description.role("time")
    offered = {column.name for column in description.columns if not column.reason}
    later: dict[str, str | None] = dict(find_distances(table.readable().only(offered), time, table.labels().codes))
    if like and like.role("time") == time:
        later |= {one.name: one.before if {one.name, one.before} <= offered else None for one in like.columns}
    columns = [column.model_copy(update={"before": later.get(column.name)}) for column in description.columns]
    return replace(table, description=description.model_copy(update={"columns": columns}))


def unripe_rows(times: Floats, classes: Integers) -> Mask | None:
    """The latest rows, if they have had no time to show the rarer classes, as a new loan has had none to default.

    Such classes are then all but absent from a last stretch of the rows, as they were from no earlier one.
    """
    order = np.flatnonzero(~np.isnan(times))
    order = order[times[order].argsort(kind="stable")]
    counts = np.append(0, (classes[order] != np.bincount(classes).argmax()).cumsum())
    cuts = np.flatnonzero(np.diff(times[order])) + 1  # rows of one time stay together
    cuts = cuts[(cuts >= LEAST_RIPE * len(order)) & (counts[cuts] < cuts / 2)]
    expected = counts[cuts] / cuts * (len(order) - cuts)
    quiet = cuts[(expected >= SURE_COUNT) & (counts[-1] - counts[cuts] <= QUIET * expected)]
    if not len(quiet):
        return None
    # The share sinks for a while before it is nothing, so the cut goes back for as long as a fall shows.
    cut = int(quiet[0])
    stretch = min(len(order) - cut, cut // 2)
    while len(earlier := cuts[cuts < cut]):
        share = counts[cut] / cut
        falls = (counts[earlier] - share * earlier) / np.sqrt(share * earlier * (1 - earlier / cut))
        if falls.max() < telling.BEYOND_CHANCE:
            break
        cut = int(earlier[falls.argmax()])
    in_earlier_stretches = counts[stretch : cut + 1] - counts[: max(cut + 1 - stretch, 0)]
    if in_earlier_stretches.min(initial=cut) <= QUIET * stretch * counts[cut] / cut:
        return None  # they come in bursts
    return times >= float(times[order[cut]])
