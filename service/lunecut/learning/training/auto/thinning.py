"""Keep in each step only the features that pay for their table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.learning.training.auto.growth import pruned
from lunecut.learning.training.auto.planes import Objective, Planes
from lunecut.learning.training.auto.quadratic import Quadratic, quadratics, refitted

STEP_TABLES = 4  # a step that gains less than this many tables must is dropped, since it takes as long to read
STAGES = (0.1, 0.3, 0.6, 1.0)  # parts of the full cost. Between them the other steps make up for what one has lost


@dataclass(frozen=True)
class Thinning:
    objective: Objective
    features: Integers
    """The feature of each column."""
    table_cost: float
    """How much a table must lower the loss."""
    reading_cost: float
    """How much more for each table that the list has."""
    max_tables: int | None
    barred: Callable[[int], Integers]
    """The features that a step of a class may not weigh."""
    updates: int

    def thin(self, planes: Planes) -> Planes:
        sample = self.objective.sample()
        for stage in STAGES:
            around = quadratics(self.objective, planes, self.features)
            tables, prices = zip(*map(self._prices, around, planes.labels), strict=False)
            kept = np.split(self._kept(np.concatenate(prices), stage), np.cumsum([len(own) for own in prices]))
            spans = [np.eye(len(table))[:, own[table]] for table, own in zip(tables, kept, strict=False)]
            updates = self.updates if stage == STAGES[-1] else self.updates * 2 // 3  # the next stage goes on from here
            planes = refitted(self.objective, planes, around, spans, updates)
            planes = pruned(sample, planes, STEP_TABLES * self.table_cost)[0]
        return planes

    def _prices(self, quadratic: Quadratic, label: int) -> tuple[Integers, Floats]:
        """The table of each of the plane's columns, and the price of dropping each table."""
        features, starts, tables = np.unique(self.features[quadratic.columns], return_index=True, return_inverse=True)
        forced = np.isin(features, self.barred(label))
        # Among several classes, a rare one has little of the loss, but its ranking matters as much as any.
        sizes = self.objective.targets.sum(axis=1)
        worth = np.sqrt(max(sizes.mean() / 2 / sizes[label], 1)) if len(sizes) > 2 else 1
        return tables, worth * quadratic.prices(np.eye(len(tables)), np.append(starts, len(tables)), forced)

    def _kept(self, prices: Floats, stage: float) -> Mask:
        order = np.argsort(-prices, kind="stable")
        costs = stage * (self.table_cost + self.reading_cost * np.arange(len(prices)))
        count = int(np.count_nonzero(prices[order] > costs))
        if self.max_tables is not None:
            count = min(count, int(self.max_tables / stage**0.5))
        kept = np.zeros(len(prices), bool)
        kept[order[:count]] = True
        return kept
