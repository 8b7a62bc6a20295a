"""What a list's brevity costs: its score beside that of the base models, on rows that neither learned from."""

from collections.abc import Callable

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories, Columns
from lunecut.learning.training.fit import Fitted
from lunecut.model.metrics.measure import Trial, scored_rows, trial_on
from lunecut.model.metrics.scores import ScoredRows, Scores

MAX_ROWS = 5000  # for each fit, which give the difference to a few thousandths


class Brevity:
    def __init__(self, columns: Columns, labels: Categories) -> None:
        self.columns, self.labels = columns, labels
        self.compared: list[tuple[Integers, Trial, Floats]] = []
        """For each fit: the rows, the list's answers to them, and the probabilities of the base models."""

    def around(self, fresh: Integers, fit: Callable[[Columns], Fitted]) -> Fitted:
        """Run a fit that knows none of the `fresh` rows, and give it some of them to compare on."""
        rows = fresh[:: len(fresh) // MAX_ROWS + 1]
        if (fitted := fit(self.columns[rows])).base_probabilities is not None:
            self.compared.append((rows, trial_on(fitted.model, self.columns, rows), fitted.base_probabilities))
        return fitted

    def notes(self) -> list[str]:
        if not self.compared:
            return []
        rows, trials, by_base = zip(*sorted(self.compared, key=lambda each: each[0][0]), strict=True)
        by_list = scored_rows(trials, labels := self.labels[np.concatenate(rows)])
        known = by_list.names[: by_list.known]
        placings = (np.equal.outer(np.array(trial.model.classes, object), known) for trial in trials)
        scores = [Scores(placed.argmax(axis=1), placed) for placed in map(np.matmul, by_base, placings)]
        own, base = by_list.metrics(), ScoredRows(known, labels, scores.copy).metrics()
        if own.roc_auc is None or base.roc_auc is None:
            return []
        cost = round(base.roc_auc, 3) - round(own.roc_auc, 3)
        return [
            f"Brevity costs {f'{cost:.3f} of' if cost > 0 else 'no'} ROC AUC: on {own.rows:,} rows that neither "
            f"learned from, the list has {own.roc_auc:.3f} and the base models, which nobody could read, have "
            f"{base.roc_auc:.3f}."
        ]
