"""Choose the operating point on rows that the fit did not see."""

import numpy as np

from lunecut.core.options.training import Decision, TrainOptions
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import class_code
from lunecut.data.rows.splits import Split, drawn_lots, folds, latest_rows
from lunecut.data.rows.units import units
from lunecut.errors import InvalidInput
from lunecut.learning.training.examples import Examples
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.held_out import HeldOut
from lunecut.model.metrics.measure import Refit, refit_on, sample_learned

FOLDS = 3
ENOUGH_ROWS = 400  # of a class, which give its recall to within five points. With that many, one fold will do


def rows_to_choose_on(
    options: TrainOptions, model: DecisionList, examples: Examples, refit: Refit, progress: Progress
) -> HeldOut:
    assert options.decision
    columns, codes = examples.columns, examples.codes
    tied = units(columns, examples.groups, len(examples.classes))
    lots = drawn_lots(columns, codes, tied, options.random_state)
    latest = [] if examples.times is None else latest_rows(codes, lots, examples.times)
    if not (splits := latest or _folds(codes, lots, _worth(options.decision, examples))):
        raise InvalidInput("There are too few unrelated rows to choose a decision by. Give it a threshold.")
    held = np.concatenate([split.held for split in splits])
    return HeldOut.of(
        sample_learned(model, columns, np.arange(len(codes)), codes),
        *refit_on(splits, columns, codes, refit, options, progress, is_by_time=bool(latest)),
        Categories(codes[held], examples.classes),
        tied[held],
        None if examples.weights is None else examples.weights[held],
    )


def _worth(decision: Decision, examples: Examples) -> Floats:
    """What each row adds to those that the aim turns on: the class's own, or the errors that are allowed."""
    if decision.min_accuracy:
        return np.full(len(examples.codes), 1 - decision.min_accuracy)
    return np.equal(examples.codes, class_code("decision", decision.label, examples.classes)).astype(np.float64)


def _folds(codes: Integers, lots: Floats, worth: Floats) -> list[Split]:
    dealt, splits, seen = folds(codes, lots, FOLDS), [], 0.0
    for fold in range(FOLDS):
        if seen < ENOUGH_ROWS and 0 < np.count_nonzero(dealt == fold) < len(dealt):
            splits.append(Split(np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)))
            seen += worth[dealt == fold].sum()
    return splits
