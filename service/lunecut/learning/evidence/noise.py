"""How labels go wrong: a row of class k carries label j at the rate T[k, j].

Honest overlap fades as the evidence grows. Wrong labels go on at a steady rate even where it is surest, so the rates
are read off the surest rows. Labels alone cannot always tell the two apart, so the numbers below say which reading to
prefer. They were chosen together, on public tables as published and with three kinds of noise added.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.learning.evidence.blend import Blend

SUREST_SHARE, LEAST_ROWS = 0.12, 30  # fewer rows make the rate unsteady, and more take in overlap
MAX_RATE = 0.45  # past a half, the labels would name the other class
# The odds of a class among its likeliest rows, over those among its least likely. At the first, no error counts as
# noise, since even the surest rows are in doubt. From the second on, all do.
CONTRASTS = (1.5, 3.8)
# Rare events also befall safe rows. So a rate under this is mostly taken for that, if calling it noise would explain
# more than RAREST_SHARE of the rarest class.
NATURAL_RATE, RAREST_SHARE, LEAST_TRUST = 0.033, 0.06, 0.18
# With less common noise than this, a class's surest rows that carry another label are taken for cases that were missed.
ONE_WAY_BELOW = 0.024
STEEPNESS = 7  # of both changes: they take place within about a third of their rate
CLASS_SHARE, CLASS_ROWS = 0.06, 35  # a class's surest rows: few, since those of a rare class soon turn doubtful
MAX_ONE_WAY, STRAY_ROWS = 0.45, 0.7  # one odd row among them proves little
RARITY_POWER = 0.65  # it is the rarest classes that get missed, and those within twice their size count in full
# Common rates, and what the log odds are then multiplied by. Members that learn from wrong labels come out blurred.
SHARPENING = (0.1, 0.3), (1.2, 2.0)
MIN_GAIN = 4.0  # log-likelihood over guessing by frequency; with less, the evidence may be chance


@dataclass(frozen=True)
class Noise:
    rates: Floats
    """(classes, classes): T."""
    blend: Blend
    """From the members' scores to the true class, given those rates."""
    is_informative: bool
    """Whether the columns say anything of the labels."""

    @classmethod
    def fitted(cls, scores: Singles, codes: Integers, weights: Floats) -> Self:
        """From held-out (classes, rows) log odds."""
        rates = _rates(log_chances(scores), codes, weights)
        blend = Blend.fitted(scores[None], codes, weights, rates)
        likelihoods = (softmax(blend.scores(scores[None]), axis=0) * rates[:, codes]).sum(axis=0)
        gain = weights @ np.log(likelihoods / (np.bincount(codes, weights) / weights.sum())[codes])
        return cls(rates, blend, bool(gain >= MIN_GAIN))

    def posteriors(self, scores: Singles, codes: Integers) -> Floats:
        """(classes, rows): the probabilities of the true class, once the label is seen as well."""
        sharpening = np.interp(1 - self.rates.diagonal().max(), *SHARPENING)
        joint: Floats = softmax(sharpening * self.blend.scores(scores[None]).astype(np.float64), axis=0)
        joint *= self.rates[:, codes]
        joint /= joint.sum(axis=0)
        return joint


def log_chances(scores: Singles) -> Floats:
    """From (classes, rows) log odds. In double precision, so that the surest rows do not tie."""
    return np.asarray(log_softmax(scores.astype(np.float64), axis=0))


def common_rate(logs: Floats, codes: Integers, weights: Floats) -> float:
    """The share of wrong labels among the rows that these `log_chances` are surest of."""
    order = np.argsort(-logs.max(axis=0))
    wrong, seen = (weights * (logs.argmax(axis=0) != codes))[order].cumsum(), weights[order].cumsum()
    few = min(int(SUREST_SHARE * len(codes)) + LEAST_ROWS, len(codes)) - 1
    ends = np.maximum([few, len(codes) // 2, 4 * len(codes) // 5], few)
    rates = (wrong[ends] + 1) / (seen[ends] + 2)  # Laplace's rule, so that no rate is 0
    # Longer runs steady the figure, as long as chance could explain how much worse they do.
    is_level = rates - rates[0] <= np.sqrt(rates * (1 - rates) / (few + 1))
    return float(min(rates[np.logical_and.accumulate(is_level)].mean(), MAX_RATE))


def _rates(logs: Floats, codes: Integers, weights: Floats) -> Floats:
    """A rate that all classes have in common, and then what runs one way."""
    classes, sizes = len(logs), np.bincount(codes, weights)
    orders = np.argsort(-logs)  # each class's likeliest rows first
    ends = int(SUREST_SHARE * len(codes)) + 5
    likely, unlikely = (
        (found := (codes[rows] == np.arange(classes)[:, None]).sum(axis=1) + 1) / (rows.shape[1] + 2 - found)
        for rows in (orders[:, :ends], orders[:, -ends:])
    )
    seen = common_rate(logs, codes, weights) * np.interp((likely / unlikely).max(), CONTRASTS, (0.01, 1))
    of_rarest = seen * sizes.sum() / (classes - 1) / sizes.min()
    doubt = (NATURAL_RATE * min(of_rarest / RAREST_SHARE, 1) / seen) ** STEEPNESS
    others = 1 - np.eye(classes)
    rates = seen * (LEAST_TRUST + (1 - LEAST_TRUST) / (1 + doubt)) / (classes - 1) * others

    for code, size in enumerate(np.bincount(codes)):
        rows = orders[code, : int(max(CLASS_SHARE * size, min(0.6 * size, CLASS_ROWS))) + 1]
        extra = (np.bincount(codes[rows], weights[rows], classes) / weights[rows].sum() - rates[code]).clip(0)
        extra *= others[code]
        total = np.clip(extra.sum() - STRAY_ROWS / len(rows), 0, MAX_ONE_WAY)
        total *= min(2 * sizes.min() / sizes[code], 1) ** RARITY_POWER
        # Among several classes, the common rate is read off others, and says little of a small one that stands out.
        stands_out = classes > 2 and sizes[code] < sizes.mean() / 2 and np.mean(codes[rows] == code) > 0.55
        total /= 1 if stands_out else 1 + (seen / ONE_WAY_BELOW) ** STEEPNESS
        rates[code] += extra * total / (extra.sum() + 1e-9)
    return np.asarray(rates + np.diag(1 - rates.sum(axis=1)))
