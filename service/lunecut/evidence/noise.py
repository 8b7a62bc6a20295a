"""How labels go wrong: a row of class k carries label j at the rate T[k, j].

Honest overlap fades as the evidence grows. Wrong labels go on at a steady rate even where it is surest, so the rates
are read off the surest rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from lunecut.evidence.blend import Blend
from lunecut.numeric.kernels import Singles
from lunecut.records import Floats, Integers

SUREST_SHARE, LEAST_ROWS = 0.15, 30
CLASS_SHARE = 0.2
MAX_ONE_WAY = 0.2
ONE_WAY_FADES = 0.025
MIN_GAIN = 4.0  # log-likelihood over guessing by frequency; with less, the evidence may be chance


@dataclass(frozen=True)
class Noise:
    rates: Floats
    """(classes, classes): T."""
    blend: Blend
    """From the members' scores to the true class, given those rates."""
    is_telling: bool
    """Whether the columns say anything of the labels."""

    @classmethod
    def fitted(cls, scores: Singles, codes: Integers, weights: Floats) -> Self:
        """From held-out (classes, rows) log odds."""
        rates = _rates(softmax(scores.astype(np.float64), axis=0), codes, weights)
        blend = Blend.fitted(scores[None], codes, weights, rates)
        likelihoods = (softmax(blend.scores(scores[None]), axis=0) * rates[:, codes]).sum(axis=0)
        gain = weights @ np.log(likelihoods / (np.bincount(codes, weights) / weights.sum())[codes])
        return cls(rates, blend, bool(gain >= MIN_GAIN))

    def posteriors(self, scores: Singles, codes: Integers) -> Floats:
        """(classes, rows): the probabilities of the true class, once the label is seen as well."""
        joint: Floats = softmax(self.blend.scores(scores[None]).astype(np.float64), axis=0) * self.rates[:, codes]
        joint /= joint.sum(axis=0)
        return joint


def _rates(beliefs: Floats, codes: Integers, weights: Floats) -> Floats:
    classes = len(beliefs)
    surest = np.argsort(-beliefs.max(axis=0))[: int(SUREST_SHARE * len(codes)) + LEAST_ROWS]
    wrong = weights[surest] @ (beliefs.argmax(axis=0) != codes)[surest]
    common = min((wrong + 1) / (weights[surest].sum() + 10), 0.45)
    others = 1 - np.eye(classes)
    rates = common / (classes - 1) * others
    counts = np.zeros((classes, classes))
    for code, size in enumerate(np.bincount(codes, minlength=classes)):
        rows = np.argsort(-beliefs[code])[: int(CLASS_SHARE * size) + 2]
        counts[code] = np.bincount(codes[rows], weights[rows], classes)
    extra = ((counts - 1).clip(0) / counts.sum(axis=1, keepdims=True) - rates).clip(0) * others
    extra *= np.minimum(1, MAX_ONE_WAY / (extra.sum(axis=1, keepdims=True) + 1e-9))
    rates += extra / (1 + (common / ONE_WAY_FADES) ** 4)
    return np.asarray(rates + np.diag(1 - rates.sum(axis=1)))
