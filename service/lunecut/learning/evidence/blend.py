"""The members' scores become probabilities.

P(label) = (1 − noise)·softmax(Σ weight·source + bias) + noise / classes
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers

LEAST_NOISE = 1e-4  # so that no one wrong label can cost without bound
BLEND_CELLS = 100_000  # enough for a dozen parameters


@dataclass(frozen=True)
class Blend:
    weights: Floats
    biases: Floats
    noise: float
    """The share of labels that seem drawn at random. Some of those are right."""

    @classmethod
    def fitted(cls, sources: Singles, codes: Integers, row_weights: Floats, rates: Floats | None = None) -> Self:
        """The likeliest for held-out (sources, classes, rows) scores on the scale of log odds.

        With `rates`, a row of class k carries label j at rates[k, j], and there is no further noise. The priors
        are of unit size: normal about equal weights, and exponential for the noise. They matter only on short tables.
        """
        count, classes = sources.shape[:2]
        carried = (np.eye(classes) if rates is None else rates)[:, codes]
        usual = np.append(np.full(count, 1 / count), np.zeros(classes))
        flat = sources.reshape(count, -1).astype(np.float64)
        means = sources.mean(axis=2, dtype=np.float64)
        flat -= means.repeat(len(codes), axis=1)  # which parts the weights from the biases, and speeds the search
        levels = usual[:count] @ means

        def cost(values: Floats) -> tuple[float, Floats]:
            noise, drifts = values[0], values[1:] - usual
            biases = levels + values[1 + count :]
            chances = softmax((values[1 : 1 + count] @ flat).reshape(classes, -1) + biases[:, None], axis=0)
            blame = chances * carried
            own = blame.sum(axis=0)
            likelihoods = (1 - noise) * own + noise / classes
            chances = (chances * own - blame) * (row_weights * (1 - noise) / likelihoods)
            pulls = np.append(flat @ chances.ravel(), chances.sum(axis=1)) + drifts
            total = drifts @ drifts / 2 + noise - row_weights @ np.log(likelihoods)
            by_noise = row_weights @ ((own - 1 / classes) / likelihoods) + 1
            return total / len(codes), np.append(by_noise, pulls) / len(codes)

        bounds = [
            (LEAST_NOISE, 0.9) if rates is None else (1e-12, 1e-12),
            *[(0, None)] * count,
            *[(None, None)] * classes,
        ]
        best = minimize(cost, np.append(1 / np.sqrt(len(codes)), usual), jac=True, method="L-BFGS-B", bounds=bounds).x
        weights = best[1 : 1 + count]
        return cls(weights, levels + best[1 + count :] - weights @ means, float(best[0]))

    def towards(self, wider: Self, share: float) -> Self:
        """This share of the way to a blend that has further sources."""
        weights = np.pad(self.weights, (0, len(wider.weights) - len(self.weights)))
        return type(self)(
            weights + share * (wider.weights - weights),
            self.biases + share * (wider.biases - self.biases),
            self.noise + share * (wider.noise - self.noise),
        )

    def scores(self, sources: Singles) -> Singles:
        """(classes, rows): the log odds of the true class."""
        return np.asarray(np.tensordot(self.weights, sources, 1) + self.biases[:, None], np.float32)

    def probabilities(self, scores: Singles) -> Singles:
        """Of the label that a row would be given."""
        return np.asarray((1 - self.noise) * softmax(scores, axis=0) + self.noise / len(scores), np.float32)


def blend_of(sources: Singles, codes: Integers, weights: Floats, rates: Floats | None = None) -> Blend:
    """Fitted to as many leading rows as it needs, which are weighed to stand for all."""
    rows = slice(max(BLEND_CELLS // sources.shape[1], 8 * sources.shape[1]))
    shares = np.bincount(codes, weights) / np.bincount(codes[rows], weights[rows], codes.max() + 1).clip(1e-9)
    weights = (weights * shares[codes])[rows]
    return Blend.fitted(sources[:, :, rows], codes[rows], weights / weights.mean(), rates)


def for_each_class(scores: Singles) -> Singles:
    """(classes, rows), also from the one line that two classes have."""
    return np.vstack([-scores / 2, scores / 2]) if len(scores) == 1 else scores
