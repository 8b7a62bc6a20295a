"""Score a model on a dataset, as its size and its roles call for."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import Progress
from lunecut.core.records import Integers, Mask
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.frames import as_labels
from lunecut.data.files import roles
from lunecut.data.files.table import Table
from lunecut.data.rows.splits import MIN_ROWS, cross_validation, drawn_lots, latest_rows, one_fold
from lunecut.data.rows.units import joined_groups, units
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.deciding import decided_like, measure_decided
from lunecut.model.metrics.held_out import HeldOut
from lunecut.model.metrics.measure import Learned, Refit, Trial, measure, measure_trials, refit_on, trial_on
from lunecut.model.metrics.metrics import Metrics, Scoring

# Past this, a fifth of the rows already gives accuracy to within five points.
MAX_CROSS_VALIDATED_ROWS = 2_000
# Rows × columns × (classes − 1) that one fit learns in about a second. Cross-validation takes four fits more.
MAX_CROSS_VALIDATED_WORK = 100_000
STRICT_SLOWNESS = 20  # it solves linear programs until every row is right


class Scored(NamedTuple):
    metrics: Metrics
    scoring: Scoring
    held_out: HeldOut


class HeldRows(NamedTuple):
    """Rows that were held out of fits which stand in for the served model."""

    trials: list[Trial]
    samples: list[Learned]
    labels: Categories
    units: Integers
    scoring: Scoring


def groups_of(table: Table) -> Integers | None:
    """Each row's group, or None where every row stands alone."""
    groupings = roles.groupings(table)
    groups = joined_groups(groupings) if groupings and len(table) else None
    return None if groups is None or groups.max() + 1 == len(groups) else groups


def units_for(models: Iterable[DecisionList], table: Table) -> Integers:
    """Numbers the rows that are one witness of these models."""
    columns = table.readable()
    names = [feature.name for model in models for feature in model.features]
    weighed = {name: columns.by_name[name] for name in names if name in columns.by_name}
    return units(replace(columns, by_name=weighed), groups_of(table), len(table.description.classes))


def held_out_of(served: DecisionList, learned: Learned, columns: Columns, table: Table) -> HeldOut:
    """For rows that the served model itself did not see."""
    return HeldOut.of(learned, [trial_on(served, columns)], [None], table.labels(), units_for([served], table))


def has_enough_new(seen: Mask) -> bool:
    """Whether the rows that training did not see are enough to score on."""
    return bool(np.count_nonzero(~seen) >= min(MIN_ROWS, len(seen)))


def score_on_validation(served: DecisionList, learned: Learned, upload: Table, validation: Table, seen: Mask) -> Scored:
    scoring = Scoring(method="validation", group=upload.description.role("group"), seen_rows=np.count_nonzero(seen))
    new = validation.take(~seen) if seen.any() else validation
    metrics = measure(served, new.readable(), new.labels(), units_for([served], new))
    return Scored(metrics, scoring, held_out_of(served, learned, new.readable(), new))


def hold_out(
    table: Table, columns: Columns, options: TrainOptions, refit: Refit, progress: Progress
) -> HeldRows | None:
    """None if no rows can be held out. The fits need no decision: they are later given the served model's."""
    classes, codes = as_labels(table.labels())
    tied = units(columns, groups_of(table), len(table.description.classes))
    lots = drawn_lots(columns, codes, tied, options.random_state)
    times, group = roles.times(table), table.description.role("group")
    if times is not None and (splits := latest_rows(codes, lots, times)):
        scoring = Scoring(method="latest_rows", group=group, time=table.description.role("time"))
    elif _is_small(columns, len(classes), options):
        splits, scoring = cross_validation(codes, lots), Scoring(method="cross_validation", group=group)
    else:
        splits, scoring = one_fold(codes, lots), Scoring(method="random_rows", group=group)
    if not splits:
        return None
    refits = refit_on(splits, columns, codes, refit, options, progress, scoring.method == "latest_rows")
    rows = np.concatenate([held for _, held in splits])
    return HeldRows(*refits, table.labels()[rows], tied[rows], scoring)


def score_by_refits(served: DecisionList, learned: Learned, held: HeldRows, options: TrainOptions) -> Scored:
    trials, samples, labels, tied, scoring = held
    held_out = HeldOut.of(learned, trials, samples, labels, tied)
    if options.decision and options.decision.threshold is None:
        # A random fifth is only a part of the rows that chose, and by itself would choose far worse than they did.
        metrics = measure_decided(served, options.decision, held_out, chose_it=scoring.method != "random_rows")
        return Scored(metrics, scoring, held_out)
    trials = [Trial(decided_like(served, model), margins) for model, margins in trials]  # all, of which some are kept
    return Scored(measure_trials(served, trials, labels, tied), scoring, held_out)


def never_predicting(metrics: Metrics) -> list[str]:
    """The warning, if one is due."""
    names = ", ".join(map(repr, metrics.never_predicted[:10]))
    return [f"The model never predicts {names}."] if names else []


def _is_small(columns: Columns, classes: int, options: TrainOptions) -> bool:
    """By size and not by the clock, so that the same request gives the same metrics."""
    rows = len(columns)
    work = rows * min(len(columns.by_name), rows) * (classes - 1)
    slowness = STRICT_SLOWNESS if options.strategy == "strict" else 1
    return rows <= MAX_CROSS_VALIDATED_ROWS and work * slowness <= MAX_CROSS_VALIDATED_WORK
