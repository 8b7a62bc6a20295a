"""What a new version warns of: rows that could not be scored, and a score that is too low or too high to trust."""

import numpy as np

from lunecut.core.records import Mask
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.schema import raw_matrix
from lunecut.data.cells.telling import spread
from lunecut.data.files.names import quoted
from lunecut.data.files.table import Table
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.metrics import Metrics
from lunecut.model.walk import Walker
from lunecut.wire.models import ScoredOn

UNLIKELY_AUC = 0.99  # measurements of things reach it, but what people will do is seldom so well known
FEWEST_ROWS = 50
SHUFFLED_ROWS = 500
NAMED_COLUMNS = 3


def on_scored_rows(
    upload: Table, unripe: Mask | None, seen: Mask, scored_on: ScoredOn, metrics: Metrics | None
) -> list[str]:
    warnings = []
    if seen.any():
        result = "They are left out of the score" if scored_on == "validation" else "Too few are left to score on"
        warnings.append(f"Training saw {seen.sum():,} of the {len(seen):,} validation rows, or their group. {result}.")
    if unripe is not None:
        usual, time = next(iter(upload.description.classes)), upload.description.role("time")
        result = "They are not learned from" + ("" if metrics else ", and the version has no score")
        warnings.append(
            f"The latest {unripe.sum():,} rows by {time!r} are {usual!r} far more often than earlier ones, as if "
            f"they had no time to turn out otherwise. {result}. If their labels are final, upload with an empty time=."
        )
    elif metrics is None:
        warnings.append("There are too few unrelated rows to hold any out, so the version has no metrics.")
    if metrics and scored_on == "held_out_edited":
        warnings.append("The upload was deleted, so the metrics come from edited rows and are too high.")
    return warnings


def on_score(model: DecisionList, columns: Columns, metrics: Metrics) -> list[str]:
    if metrics.roc_auc is None:
        return (
            ["The scored rows are all of one class, so the version has no ROC AUC."] if len(model.classes) > 1 else []
        )
    interval = metrics.intervals.get("roc_auc")
    if (interval.low if interval else metrics.roc_auc) <= 0.5:
        return [
            f"The version does no better than chance: its ROC AUC of {metrics.roc_auc:.2f} cannot be told from 0.5."
        ]
    # Most of many classes are easy to tell from any one, so there it takes nearly all labels to be right.
    score = metrics.roc_auc if len(model.classes) == 2 else min(metrics.roc_auc, metrics.accuracy or 0)
    if score < UNLIKELY_AUC or metrics.rows < FEWEST_ROWS or not (names := _deciding_columns(model, columns)):
        return []
    return [
        f"A ROC AUC of {metrics.roc_auc:.3f} is seldom real. It rests on {', '.join(map(quoted, names))}. "
        "Check that such cells are known before the label is."
    ]


def _deciding_columns(model: DecisionList, columns: Columns) -> list[str]:
    """Those that move the probabilities most when their cells are shuffled."""
    raw = raw_matrix(model.features, columns[spread(np.arange(len(columns)), SHUFFLED_ROWS)])
    walker, needed, moves = Walker(model), needed_columns(model), {}
    probabilities, order = walker.probabilities_of(raw), np.random.default_rng(0).permutation(len(raw))
    for index, feature in enumerate(model.features):
        if feature.name in needed:
            shuffled = raw.copy()
            shuffled[:, index] = raw[order, index]
            moves[feature.name] = float(np.abs(walker.probabilities_of(shuffled) - probabilities).sum())
    ranked = sorted(moves, key=moves.__getitem__, reverse=True)[:NAMED_COLUMNS]
    return [name for name in ranked if moves[name] > moves[ranked[0]] / 4]
