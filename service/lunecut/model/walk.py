"""The walk: the first hyperplane that claims a row gives its label."""

import numpy as np

from lunecut.features.terms import Encoder
from lunecut.model.decision_list import DecisionList
from lunecut.model.probabilities import Calibrator
from lunecut.records import Floats, Integers

ZERO = np.zeros(())  # numpy would convert a Python float on every call


def first_claims(margins: Floats) -> Integers:
    """For (steps, rows) margins, the step that claims each row. The default counts as the last."""
    claims = np.empty((len(margins) + 1, margins.shape[1]), np.bool_)
    claims.fill(True)
    np.greater(margins, ZERO, claims[:-1])
    steps: Integers = claims.argmax(0)
    return steps


class Walker:
    """A decision list laid out in arrays."""

    def __init__(self, model: DecisionList) -> None:
        self.model = model
        self.encoder = Encoder(model.features, model.terms)
        self.weights = np.array([step.weights for step in model.steps]).reshape(len(model.steps), len(model.terms))
        self.biases = np.array([step.bias for step in model.steps])[:, None]
        self.labels = np.array([outcome.label for outcome in model.outcomes])
        self.calibrator = Calibrator(model.calibration, self.labels)

    def margins(self, raw: Floats) -> Floats:
        """(steps, rows): positive where the step would claim the row."""
        margins: Floats = self.weights.dot(self.encoder.encode(raw).T)
        margins += self.biases
        return margins

    def walk(self, raw: Floats) -> tuple[Floats, Integers]:
        """The margins, and the step that claims each row."""
        margins = self.margins(raw)
        return margins, first_claims(margins)
