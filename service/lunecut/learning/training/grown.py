"""A list as either strategy leaves it, before it is counted."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.feature import Feature
from lunecut.model.decision_list import DecisionList, Ending, Step
from lunecut.model.probabilities import Odds
from lunecut.model.terms import Term


@dataclass(frozen=True)
class Grown:
    terms: list[Term]
    weights: Floats
    """(scorecards, terms). If there are more steps, they go through the scorecards again and again."""
    biases: Floats
    labels: Integers
    default: int
    spreads: Floats | None = None
    """The standard deviation of each scorecard's points, if the terms are not standardised."""
    idle: list[list[int]] | None = None
    """For each scorecard, as a step has them."""
    notes: list[str] = field(default_factory=list)

    def in_passes(self, levels: Floats) -> Self:
        """The steps over and over, with their cut-offs raised by each of these levels in turn."""
        labels = np.tile(self.labels, len(levels))
        return replace(self, biases=np.concatenate([self.biases - level for level in levels]), labels=labels)

    def as_model(self, features: list[Feature], classes: list[str], odds: Odds) -> DecisionList:
        steps = []
        for place, (label, bias) in enumerate(zip(self.labels.tolist(), self.biases.tolist(), strict=True)):
            card = place % len(self.weights)
            weights, owner = (self.weights[card].tolist(), None) if card == place else ([], card)
            spread = None if self.spreads is None else self.spreads[card]
            step = Step(label=label, rows=0, purity=0, weights=weights, bias=bias, scorecard_of=owner, spread=spread)
            steps.append(step.model_copy(update={"idle": self.idle[card]}) if self.idle and weights else step)
        default = Ending(label=self.default, rows=0, purity=0)
        return DecisionList(
            features=features, terms=self.terms, classes=classes, steps=steps, default=default, calibration=odds
        )
