"""What a list's brevity costs: its score beside that of the base models, on rows that neither learned from."""

from collections.abc import Callable

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.schema import raw_matrix
from lunecut.learning.training.fit import Fitted
from lunecut.model.metrics.metrics import Metrics
from lunecut.model.metrics.scores import ScoredRows, Scores
from lunecut.model.walk import Walker

MAX_ROWS = 5000  # for each fit, which give the difference to a few thousandths


class Brevity:
    def __init__(self, columns: Columns, labels: Categories) -> None:
        self.columns, self.labels = columns, labels
        self.compared: list[tuple[Integers, list[str], Floats, Floats]] = []
        """For each fit: the rows, its classes, and the probabilities of the list and of the base models."""

    def around(self, fresh: Integers, fit: Callable[[Columns], Fitted]) -> Fitted:
        """Run a fit that knows none of the `fresh` rows, and give it some of them to compare on."""
        rows = fresh[:: len(fresh) // MAX_ROWS + 1]
        fitted = fit(columns := self.columns[rows])
        if fitted.base_probabilities is not None:
            by_list = Walker(fitted.model).probabilities_of(raw_matrix(fitted.model.features, columns))
            self.compared.append((rows, fitted.model.classes, by_list, fitted.base_probabilities))
        return fitted

    def notes(self) -> list[str]:
        if not self.compared:
            return []
        rows, classes, by_list, by_base = zip(*sorted(self.compared, key=lambda each: each[0][0]), strict=True)
        known = np.array(list(dict.fromkeys(name for own in classes for name in own)), object)
        placings = [np.equal.outer(np.array(own, object), known) for own in classes]

        def measured(probabilities: tuple[Floats, ...]) -> Metrics:
            placed = np.concatenate([own @ placing for own, placing in zip(probabilities, placings, strict=True)])
            labels = self.labels[np.concatenate(rows)]
            return ScoredRows(known.tolist(), labels, lambda: [Scores(placed.argmax(axis=1), placed)]).metrics()

        own, base = measured(by_list), measured(by_base)
        if own.roc_auc is None or base.roc_auc is None:
            return []
        cost = round(base.roc_auc, 3) - round(own.roc_auc, 3)
        return [
            f"Brevity costs {f'{cost:.3f} of' if cost > 0 else 'no'} ROC AUC: on {own.rows:,} rows that neither "
            f"learned from, the list has {own.roc_auc:.3f} and the base models, which nobody could read, have "
            f"{base.roc_auc:.3f}."
        ]
