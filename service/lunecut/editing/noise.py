"""How labels go wrong.

A row's true class has the probabilities p = softmax(Σ weight·source + bias), and a row of class k carries label j
at the rate T[k, j]. Honest overlap fades as the evidence grows, which p explains. Wrong labels go on at a steady
rate even where the evidence is surest, which only T explains.
"""

from dataclasses import dataclass

import numpy as np

from lunecut.records import Floats, Integers


@dataclass(frozen=True)
class NoiseModel:
    weights: Floats
    """(sources,)"""
    biases: Floats
    """(classes,)"""
    rates: Floats
    """(classes, classes): T."""

    def beliefs(self, evidence: Floats) -> Floats:
        """(classes, cells): p, from the evidence (sources, classes, cells) alone."""
        beliefs: Floats = (self.weights @ evidence.reshape(len(evidence), -1)).reshape(evidence.shape[1:])
        beliefs += self.biases[:, None]
        beliefs -= beliefs.max(axis=0)
        np.exp(beliefs, out=beliefs)
        beliefs /= beliefs.sum(axis=0)
        return beliefs

    def posteriors(self, evidence: Floats, labels: Integers) -> Floats:
        """(classes, cells): the probabilities of the true class, once the label is seen as well."""
        joint: Floats = self.beliefs(evidence) * self.rates[:, labels]
        joint /= joint.sum(axis=0)
        return joint
