"""A list as either strategy leaves it, before it is counted."""

from dataclasses import dataclass

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.schema import Feature
from lunecut.model.decision_list import DecisionList, Ending, Step
from lunecut.model.soft_list import SoftShares
from lunecut.model.terms import Term


@dataclass(frozen=True)
class Grown:
    terms: list[Term]
    weights: Floats
    """(steps, terms)"""
    biases: Floats
    labels: Integers
    """One for each step, and then the default's."""
    spreads: Floats | None = None
    """The standard deviation of each step's margin, if the terms are not standardised."""

    def as_model(
        self, features: list[Feature], classes: list[str], calibration: SoftShares | None = None
    ) -> DecisionList:
        """Without a calibration, every row has the same probabilities."""
        count = len(self.biases)
        even = SoftShares(sharpness=[1.0] * count, shares=[[1 / len(classes)] * len(classes)] * (count + 1))
        spreads = [None] * count if self.spreads is None else self.spreads.tolist()
        steps = [
            Step(label=label, rows=0, purity=0, weights=weights.tolist(), bias=bias, spread=spread)
            for label, weights, bias, spread in zip(self.labels[:-1], self.weights, self.biases, spreads, strict=True)
        ]
        default = Ending(label=self.labels[-1], rows=0, purity=0)
        return DecisionList(
            features=features,
            terms=self.terms,
            classes=classes,
            steps=steps,
            default=default,
            calibration=calibration or even,
        )
