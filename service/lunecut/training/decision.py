"""Choose the operating point on rows that the fit did not see."""

from collections.abc import Callable

import numpy as np

from lunecut.errors import InvalidInput
from lunecut.evaluation.holdout import latest_rows
from lunecut.evaluation.operating import least_score
from lunecut.evaluation.splits import folds, units
from lunecut.features.columns import Columns
from lunecut.features.schema import raw_matrix
from lunecut.model.decision_list import DecisionList
from lunecut.model.walk import Walker
from lunecut.options.training import Decision
from lunecut.records import Floats, Integers
from lunecut.training.auto.knots import roundest
from lunecut.training.examples import Examples

FOLDS = 3
ENOUGH_ROWS = 400  # of the class, which give its recall to within five points. With that many, one fold will do


def choose_threshold(
    decision: Decision,
    model: DecisionList,
    label: int,
    examples: Examples,
    seed: int,
    refit: Callable[[Integers, int, int], DecisionList],
) -> tuple[float, str]:
    """`refit` learns from the given rows, as which of how many fits.

    Two fits differ more in their probabilities than in their order. So a held-out row's score is its rank among the
    rows that its fit learned from, and the chosen rank is carried over to the rows that `model` learned from.
    """
    splits, ranks = _splits(examples, label, seed), []
    if not splits:
        raise InvalidInput("There are too few unrelated rows to choose a decision by. Give it a threshold.")
    for turn, (train, held) in enumerate(splits):
        chances = _chances(refit(train, turn, len(splits)), label, examples.columns)
        known = np.sort(chances[train])
        ranks.append(
            (known.searchsorted(chances[held], "left") + known.searchsorted(chances[held], "right")) / 2 / len(train)
        )
    held = np.concatenate([held for _, held in splits])
    weights = None if examples.weights is None else examples.weights[held]
    rank, note = least_score(decision, np.concatenate(ranks), examples.codes[held] == label, weights)
    levels = np.sort(_chances(model, label, examples.columns))
    level = levels[min(int(rank * len(levels)), len(levels) - 1)]
    # A round number above the next lower row, so that rows which tie at the level are all given the class.
    lower = levels[levels < level - 1e-12].max(initial=0.0)
    return roundest(float(lower + level) / 2, *np.interp([0.1, 0.9], [0, 1], [lower, level]).tolist()), note


def _splits(examples: Examples, label: int, seed: int) -> list[tuple[Integers, Integers]]:
    tied, times = units(examples.columns, examples.groups), examples.columns.by_name.get(examples.time or "")
    if isinstance(times, np.ndarray) and (latest := latest_rows(examples.codes, tied, times, seed)):
        return list(latest)
    dealt, splits, seen = folds(examples.codes, tied, FOLDS, seed), [], 0
    for fold in range(FOLDS):
        if seen < ENOUGH_ROWS and 0 < np.count_nonzero(dealt == fold) < len(dealt):
            splits.append((np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)))
            seen += int(np.count_nonzero(examples.codes[dealt == fold] == label))
    return splits


def _chances(model: DecisionList, label: int, columns: Columns) -> Floats:
    walker = Walker(model)
    blocks = walker.blocks(raw_matrix(model.features, columns))
    return np.concatenate([walker.calibrator.soft(walker.margins(raw))[label] for raw in blocks])
