"""How labels go wrong: a row of class k carries label j at the rate T[k, j].

Honest overlap fades as the evidence grows. Wrong labels go on at a steady rate even where it is surest, so the errors
among the surest rows bound the rates from above. Labels alone cannot say more. A person's answers can, in
`editing/answers.py`.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers, Mask
from lunecut.learning.evidence.blend import Blend

SUREST_SHARE, LEAST_ROWS = 0.12, 30  # fewer rows make a rate unsteady, and more take in overlap
CHANCE_ERRORS = 1.5  # standard errors. With more, clean tables lose rows to their overlap
MAX_RATE = 0.45  # past a half, the labels would name the other class
MAX_ONE_WAY = 0.4  # a rare class that stands no better apart than this is mostly overlap
NATURAL_RATE = 0.022  # rare events befall even the safest rows of most clean tables, at up to about this rate
LEAST_CONTRAST = 2.5  # a class's odds among its likeliest rows over its least likely. With less, no row is sure
STEEPNESS = 7  # of the change at those two, which so takes place within about a third of them
SHARPENING = 2.5  # members that learn from wrong labels come out blurred, by about this many times the rate
HEDGE = 0.05  # editing doubts any label that the evidence opposes twenty to one, whatever the rates seem to be
MIN_GAIN = 4.0  # log-likelihood over guessing by frequency; with less, the evidence may be chance


@dataclass(frozen=True)
class Noise:
    rates: Floats
    """(classes, classes): T."""
    blend: Blend
    """From the members' scores to the true class, given those rates."""
    is_informative: bool
    """Whether the columns say anything of the labels."""
    sizes: Floats
    """(classes,): the rows that carry each label."""

    @classmethod
    def fitted(cls, scores: Singles, codes: Integers, weights: Floats, rates: Floats | None = None) -> Self:
        """From held-out (classes, rows) log odds, which also give the rates unless those are known."""
        sizes = np.bincount(codes, weights).astype(np.float64)
        rates = noise_rates(scores, codes, weights) if rates is None else rates
        blend = Blend.fitted(scores[None], codes, weights, rates)
        likelihoods = (softmax(blend.scores(scores[None]), axis=0) * rates[:, codes]).sum(axis=0)
        gain = weights @ np.log(likelihoods / (sizes / sizes.sum())[codes])
        return cls(rates, blend, bool(gain >= MIN_GAIN), sizes)

    def posteriors(self, scores: Singles, codes: Integers) -> Floats:
        """(classes, rows): the probabilities of the true class, once the label is seen as well."""
        sharpening = 1 + SHARPENING * (1 - self.rates.diagonal().max())
        joint: Floats = softmax(sharpening * self.blend.scores(scores[None]).astype(np.float64), axis=0)
        joint *= self.rates[:, codes]
        joint /= joint.sum(axis=0)
        return joint

    def hedged(self) -> Self:
        """For ranking and flagging: in case the guess at the rates is low, they rise by the standard error of a count,
        and no kind of mistake is ruled out.

        A rare label is spared twice over, since the evidence opposes most of its rows, and each counts for more.
        """
        least = HEDGE / (len(self.sizes) - 1) * _size_ratios(self.sizes) ** 2
        mistakes = self.sizes @ (1 - self.rates.diagonal())
        raised = self.rates * (1 + (1 - np.eye(len(self.sizes))) / np.sqrt(mistakes + 1))
        return replace(self, rates=np.maximum(raised, least))


def _common_rate(logs: Floats, codes: Integers, weights: Floats) -> float:
    """The share of wrong labels among the rows that these (classes, rows) log chances are surest of."""
    order = np.argsort(-logs.max(axis=0))
    wrong, seen = (weights * (logs.argmax(axis=0) != codes))[order].cumsum(), weights[order].cumsum()
    few = _surest(len(codes))
    ends = np.maximum([few - 1, len(codes) // 2, 4 * len(codes) // 5], few - 1)
    rates = (wrong[ends] + 1) / (seen[ends] + 2)  # Laplace's rule, so that no rate is 0
    # The longest run is the steadiest, as long as chance could explain how much worse it does.
    is_level = rates - rates[0] <= CHANCE_ERRORS * np.sqrt(rates * (1 - rates) / few)
    return float(min(rates[np.logical_and.accumulate(is_level)][-1], MAX_RATE))


def noise_rates(scores: Singles, codes: Integers, weights: Floats) -> Floats:
    """Mistakes that all classes have in common or, where there are few of those, missed cases of the rare classes."""
    logs = log_softmax(scores.astype(np.float64), axis=0)  # in double precision, so that the surest rows do not tie
    sizes = np.bincount(codes, weights).astype(np.float64)
    classes, others = len(logs), 1 - np.eye(len(logs))
    orders = np.argsort(-logs)  # each class's likeliest rows first
    seen = _common_rate(logs, codes, weights)
    is_common = _is_over(seen, NATURAL_RATE)
    # A natural rate is not allowed to explain a rare class away.
    rates = seen * (is_common + (1 - is_common) * _size_ratios(sizes)) / (classes - 1) * others
    rates *= _is_over(_contrast(codes[orders] == np.arange(classes)[:, None]), LEAST_CONTRAST)
    for code, size in enumerate(np.bincount(codes)):
        rows = orders[code, : _surest(size)]
        strays = (np.bincount(codes[rows], weights[rows], classes) / weights[rows].sum() - rates[code]).clip(0)
        strays *= others[code]
        rarity = min(2 * sizes.min() / sizes[code], 1)  # those within twice the rarest's size count in full
        # Among several classes the common rate is read off others, and says little of a small one that stands apart.
        stands_apart = classes > 2 and sizes[code] < sizes.mean() / 2 and np.mean(codes[rows] == code) > 0.5
        rates[code] += max(1 - is_common, stands_apart) * rarity * strays * min(MAX_ONE_WAY / (strays.sum() + 1e-9), 1)
    return np.asarray(rates + np.diag(1 - rates.sum(axis=1)))


def _surest(rows: int) -> int:
    """How many of these rows a rate is read off."""
    return int(min(SUREST_SHARE * rows + LEAST_ROWS, rows / 2)) + 1


def _contrast(is_own: Mask) -> float:
    """The best of any class. `is_own` says (classes, rows) whether its likeliest rows, in order, carry its label."""
    few = _surest(is_own.shape[1])
    likely, unlikely = is_own[:, :few].sum(axis=1) + 1, is_own[:, -few:].sum(axis=1) + 1
    return float((likely / (few + 2 - likely) * (few + 2 - unlikely) / unlikely).max())


def _size_ratios(sizes: Floats) -> Floats:
    """(classes, classes): how much smaller the label j is than the class k, or 1."""
    return np.minimum(sizes / sizes[:, None], 1)


def _is_over(value: float, bound: float) -> float:
    """From 0 to 1, smoothly, so that no small change in a table makes a large one in its rates."""
    return 1 / (1 + (bound / value) ** STEEPNESS)
