"""Score a model on a dataset, as its size and its roles call for."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lunecut.evaluation.holdout import MIN_ROWS, cross_validation, latest_rows, one_fold, seen_in
from lunecut.evaluation.measure import measure, measure_trials, trial_on
from lunecut.evaluation.metrics import Metrics, Scoring
from lunecut.evaluation.splits import merged, units
from lunecut.features.columns import Columns
from lunecut.features.frames import as_labels
from lunecut.model.decision_list import DecisionList
from lunecut.options.training import TrainOptions
from lunecut.records import Integers, Mask
from lunecut.tables import roles
from lunecut.tables.table import Table

# Past this, a fifth of the rows already gives accuracy to within five points.
MAX_CROSS_VALIDATED_ROWS = 2_000
# Rows × columns × (classes − 1) that one fit learns in about a second. Cross-validation takes four fits more.
MAX_CROSS_VALIDATED_WORK = 100_000
STRICT_SLOWNESS = 20  # it solves linear programs until every row is right


class Score(NamedTuple):
    metrics: Metrics
    scoring: Scoring


def groups_of(table: Table) -> Integers | None:
    """Each row's group, or None where every row stands alone."""
    groupings = roles.groupings(table)
    groups = merged(groupings) if groupings and len(table) else None
    return None if groups is None or groups.max() + 1 == len(groups) else groups


def evaluate_on(model: DecisionList, table: Table) -> Metrics:
    columns = table.readable()
    weighed = replace(columns, by_name={feature.name: columns.by_name[feature.name] for feature in model.features})
    return measure(model, columns, table.labels(), units(weighed, groups_of(table)))


def seen_by_training(upload: Table, exclude: Iterable[str], validation: Table) -> Mask:
    """The validation rows that are copies of the upload's, or of its groups. Rows that an edit took out count too."""
    seen = seen_in(upload.features(exclude), validation.readable())
    seen[roles.in_groups_of(upload, validation)] = True
    return seen


def score_on_validation(served: DecisionList, upload: Table, validation: Table, seen: Mask) -> Score | None:
    """None if too few rows are new."""
    if np.count_nonzero(~seen) < min(MIN_ROWS, len(seen)):
        return None
    scoring = Scoring(method="validation", group=upload.description.role("group"), seen_rows=np.count_nonzero(seen))
    return Score(evaluate_on(served, validation.take(~seen) if seen.any() else validation), scoring)


def score_by_refitting(
    served: DecisionList,
    table: Table,
    columns: Columns,
    groups: Integers | None,
    options: TrainOptions,
    refit: Callable[[Integers, int, int], DecisionList],
) -> Score | None:
    """None if no rows can be held out. `refit` learns from the given rows, as which of how many fits."""
    classes, codes = as_labels(table.labels())
    tied, seed = units(columns, groups), options.random_state
    times, group = roles.times(table), table.description.role("group")
    if times is not None and (splits := latest_rows(codes, tied, times, seed)):
        scoring = Scoring(method="latest_rows", group=group, time=table.description.role("time"))
    elif _is_small(columns, len(classes), options):
        splits, scoring = cross_validation(codes, tied, seed), Scoring(method="cross_validation", group=group)
    else:
        splits, scoring = one_fold(codes, tied, seed), Scoring(method="random_rows", group=group)
    if not splits:
        return None
    trials = [trial_on(refit(train, turn, len(splits)), columns, held) for turn, (train, held) in enumerate(splits)]
    rows = np.concatenate([held for _, held in splits])
    return Score(measure_trials(served, trials, table.labels()[rows], tied[rows]), scoring)


def _is_small(columns: Columns, classes: int, options: TrainOptions) -> bool:
    """By size and not by the clock, so that the same request gives the same metrics."""
    rows = len(columns)
    work = rows * min(len(columns.by_name), rows) * (classes - 1)
    slowness = STRICT_SLOWNESS if options.strategy == "strict" else 1
    return rows <= MAX_CROSS_VALIDATED_ROWS and work * slowness <= MAX_CROSS_VALIDATED_WORK
