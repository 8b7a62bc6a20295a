"""Score a version on a dataset, as a whole and by the groups of any column."""

from itertools import pairwise

import numpy as np

from lunecut.app.releases.fresh_rows import fresh_rows
from lunecut.app.tables import columns_for
from lunecut.core.records import Floats, Integers
from lunecut.core.settings import Settings
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import Spellings
from lunecut.data.files import arrays
from lunecut.data.files.names import find_column
from lunecut.data.files.table import Table
from lunecut.errors import InvalidInput, listed
from lunecut.model.metrics.groups import Evaluation, measure_groups
from lunecut.model.metrics.measure import measure, scored_rows, trial_on
from lunecut.model.metrics.scores import ScoredRows
from lunecut.model.metrics.scoring import units_for
from lunecut.store import datasets, versions
from lunecut.store.database import shared_database
from lunecut.wire.models import EvaluationRequest

MAX_GROUPS = 200  # every country, and a reply of a few megabytes
MOST_NUMBERS, BANDS = 24, 5  # hours, months and grades are groups as they stand. Ages and incomes are cut into fifths


def evaluate(settings: Settings, name: str, version: int, asked: EvaluationRequest) -> Evaluation:
    with shared_database(settings).reading() as session:
        model, about = versions.read_definition(session, name, version), versions.read_about(session, name, version)
        rows = fresh_rows(session, datasets.get_dataset(session, asked.dataset_id), [(model, about)], keep_seen=True)
    table, positive = rows.table, about.metrics.positive_class if about.metrics else None
    columns, labels, units = columns_for(model, table), table.labels(), units_for([model], table)
    whole = measure(model, columns, labels, units, positive)
    found = Evaluation(**dict(whole), seen_rows=rows.seen, warnings=rows.caveats())
    if asked.by is None:
        return found
    groups = _groups(table, find_column(asked.by, list(table.by_name), "by"))

    def answers_of(rows: Integers) -> ScoredRows:
        return scored_rows([trial_on(model, columns, rows)], labels[rows])

    measured = measure_groups(answers_of, units, groups, _reference(groups, asked), whole)
    return found.model_copy(update={"groups": measured})


def _groups(table: Table, name: str) -> Categories:
    if isinstance(column := table.by_name[name], np.ndarray):
        return _bands(table, name, column)
    if not isinstance(column, Categories):
        column = arrays.to_categories(column)
    if len((groups := column.compacted()).values) > MAX_GROUPS:
        raise InvalidInput.of("by", f"{name!r} has {len(groups.values):,} values, and at most {MAX_GROUPS} are taken.")
    return groups


def _bands(table: Table, name: str, numbers: Floats) -> Categories:
    """Each is named by its least and greatest cell, and equal numbers are never parted."""
    present = np.flatnonzero(~np.isnan(numbers))
    levels, firsts = np.unique(numbers[present], return_index=True)
    starts = np.arange(len(levels))
    if len(levels) > MOST_NUMBERS:
        cuts = np.quantile(numbers[present], np.arange(1, BANDS) / BANDS, method="lower")
        starts = np.union1d([0], levels.searchsorted(cuts, "right"))
        starts = starts[starts < len(levels)]
    names = []
    for start, end in pairwise([*starts, len(levels)]):
        least, greatest = (record[name] for record in table.take(present[firsts[[start, end - 1]]]).records())
        names.append(str(least) if start == end - 1 else f"{least} to {greatest}")
    return Categories(np.where(np.isnan(numbers), -1, levels[starts].searchsorted(numbers, "right") - 1), names)


def _reference(groups: Categories, asked: EvaluationRequest) -> int:
    if asked.reference is None:
        return int(groups.counts().argmax()) if groups.values else -1
    if (code := Spellings(groups.values).find(asked.reference)) is None:
        known = listed(groups.values, asked.reference)
        raise InvalidInput.of("reference", f"{asked.reference[:40]!r} is no group. The groups are {known}.")
    return code
