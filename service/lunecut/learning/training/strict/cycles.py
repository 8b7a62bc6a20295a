"""The cycle: find each class's hyperplane, choose, and discard the claimed rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lunecut.core.options.training import TrainOptions
from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.rows.splits import one_fold
from lunecut.learning.training.strict.cuts import Cut, Points, cut_along
from lunecut.learning.training.strict.refinement import fewest_missed, widest_margin
from lunecut.learning.training.strict.search import Search

STALE_SHARE = 0.2  # of claimed rows, at which dropping them is worth starting every programme from cold


@dataclass(frozen=True)
class WeightedRows:
    """Encoded rows. A weight of 0 marks one that has been claimed."""

    points: Floats
    labels: Integers
    weights: Floats

    def __getitem__(self, rows: Mask) -> "WeightedRows":
        return WeightedRows(self.points[rows], self.labels[rows], self.weights[rows])

    def totals(self) -> Floats:
        return np.bincount(self.labels, self.weights).astype(np.float64)


class Cycles:
    """Iterating gives each step's label and cut. `left` holds the rows that no step so far has claimed."""

    def __init__(
        self,
        sample: WeightedRows,
        lots: Floats,
        options: TrainOptions,
        validation: WeightedRows | None,
        class_weights: Floats,
    ) -> None:
        """The weights of `sample` count copies of a row. Those of `validation` include the class weights."""
        self.options, self.class_weights = options, class_weights
        self.left = WeightedRows(sample.points, sample.labels, sample.weights.copy())
        self.validation = validation
        self.held_out = np.zeros(len(sample.labels), np.bool_)
        if options.selection == "validation" and validation is None:
            for split in one_fold(sample.labels, lots):
                self.held_out[split.held] = True
            held = sample[self.held_out]
            self.validation = WeightedRows(held.points, held.labels, held.weights * class_weights[held.labels])
        self._drop_claimed()

    def __iter__(self) -> Iterator[tuple[int, Cut]]:
        while self.is_mixed():
            if np.mean(self.left.weights == 0) > STALE_SHARE:
                self._drop_claimed()
            chosen = self._choose()
            if not chosen:
                self._give_up_a_row()
            for label, cut in chosen.items():
                if self.is_mixed() and (finished := self._finished(label, cut)):
                    self.left.weights[finished.claimed] = 0
                    if self.validation:
                        self.validation.weights[self.validation.points @ finished.weights + finished.bias > 0] = 0
                    yield label, finished

    def weight_left(self) -> Floats:
        """Of each class."""
        return self.class_weights * np.bincount(self.left.labels, self.left.weights, len(self.class_weights))

    def is_mixed(self) -> bool:
        return bool(np.count_nonzero(self.left.totals()) > 1)

    def _drop_claimed(self) -> None:
        present = self.left.weights > 0
        self.left, self.held_out = self.left[present], self.held_out[present]
        self.points = Points(self.left.points)
        classes = {label: self.left.labels == label for label in np.unique(self.left.labels).tolist()}
        self.searches, self.trials = (
            {label: Search(self.points, own, self.options) for label, own in classes.items()} for _ in range(2)
        )

    def _choose(self) -> dict[int, Cut]:
        if self.held_out.any():
            # The held-out rows only choose the class. Its hyperplane is then found again with them, to stay pure.
            weights = np.where(self.held_out, 0.0, self.left.weights)
            for label in self._ranked(self._candidates(self.trials, weights))[:1]:
                search = self.searches[label]
                if cut := search.optimum(self.left.weights) or search.fallback(self.left.weights):
                    return {label: cut}
        cuts = self._candidates(self.searches, self.left.weights)
        return {label: cuts[label] for label in self._ranked(cuts)[: None if self.options.selection == "both" else 1]}

    def _candidates(self, searches: dict[int, Search], weights: Floats) -> dict[int, Cut]:
        labels = np.flatnonzero(np.bincount(self.left.labels, weights)).tolist()
        if len(labels) < 2:
            return {}
        cuts = {label: cut for label in labels if (cut := searches[label].optimum(weights))}
        patience = len(labels) - 2  # among many classes, one cycle changes little for most
        return cuts or {label: cut for label in labels if (cut := searches[label].fallback(weights, patience))}

    def _ranked(self, cuts: dict[int, Cut]) -> list[int]:
        totals = self.left.totals()
        return sorted(cuts, key=lambda label: (self._errors(label, cuts[label]), -cuts[label].size / totals[label]))

    def _errors(self, label: int, cut: Cut) -> float:
        """The weight of the unclaimed validation rows on the wrong side of the cut."""
        if self.validation is None:
            return 0.0
        claimed = self.validation.points @ cut.weights + cut.bias > 0
        return float(self.validation.weights @ (claimed != (self.validation.labels == label)))

    def _finished(self, label: int, candidate: Cut) -> Cut | None:
        points, own, weights = self.points, self.searches[label].own, self.left.weights
        cut = cut_along(candidate.weights, points, own, weights)  # an earlier step of this cycle may have made room
        if cut and self.options.objective == "count":
            cut = fewest_missed(cut, points, own, weights, self.options.work_limit)
        if cut and self.options.maximize_margin:
            cut = widest_margin(cut, points, own, weights, keep_zeros=self.options.l1 > 0)
        return cut

    def _give_up_a_row(self) -> None:
        """The outermost row is a vertex of the hull. If it cannot be cut off, another class's row all but equals it."""
        present = self.left.weights > 0
        self.left.weights[self.points.outermost(present, present, 1)[0]] = 0
