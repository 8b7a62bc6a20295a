"""How labels go wrong, fitted to the labels as given.

A row's true class has the probabilities p = softmax(Σ weight·source + bias), and a row of class k carries label j
with the rate T[k, j]. Honest overlap fades as the evidence grows, which p explains. Wrong labels go on at a steady
rate even where the evidence is surest, which only T explains.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit, softmax

from lunecut.records import Floats, Integers

# The priors. They matter on small tables and where the evidence is weak.
RATE_PRIOR = (1.0, 8.0)  # imagined wrong and right labels behind the common rate
PAIR_SPREAD = 0.3  # Cauchy scale of a pair's log rate about the common one: most follow it, a few are far off
SHARPNESS = 4.0  # against a flat p, which could explain any noise as overlap
WEIGHT_PENALTY = 0.02
BIAS_PENALTY = 0.05
HOLLOW_CLASS_COST = 8.0  # against calling most of a class wrong

START_WEIGHT = 10.0
SEARCH = {"maxiter": 100, "ftol": 1e-7}


@dataclass(frozen=True)
class NoiseModel:
    weights: Floats
    """(sources,)"""
    biases: Floats
    """(classes,)"""
    rates: Floats
    """(classes, classes): T."""

    def beliefs(self, evidence: Floats) -> Floats:
        """(classes, rows): p, from evidence (sources, classes, rows) alone."""
        beliefs: Floats = np.tensordot(self.weights, evidence, 1)
        beliefs += self.biases[:, None]
        beliefs -= beliefs.max(axis=0)
        np.exp(beliefs, out=beliefs)
        beliefs /= beliefs.sum(axis=0)
        return beliefs

    def posteriors(self, evidence: Floats, labels: Integers) -> Floats:
        """(classes, rows): the probabilities of the true class, once the label is seen as well."""
        joint: Floats = self.beliefs(evidence) * self.rates[:, labels]
        return joint / joint.sum(axis=0)  # type: ignore[no-any-return]


def fit_noise(evidence: Floats, labels: Integers, sizes: Floats) -> tuple[NoiseModel, float]:
    """The most probable model, and the share of the labels' entropy that it explains.

    `evidence` is (sources, classes, cells). `labels` is sorted and holds every class, and a cell counts `sizes` times.
    """
    problem = _Problem(evidence, labels, sizes)
    sources, classes, _ = evidence.shape
    lengths = [sources, classes, 1, classes**2]
    bounds = Bounds(np.repeat([0, -40, -16, -16], lengths), np.repeat([40, 40, 1, 16], lengths))
    fits = [
        minimize(problem.cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=SEARCH)
        for start in problem.starts()
    ]
    model = problem.model(min(fits, key=lambda fit: fit.fun).x)
    likelihoods = (model.beliefs(evidence) * model.rates[:, labels]).sum(axis=0)
    by_chance = problem.label_sizes @ np.log(problem.label_sizes / sizes.sum())
    return model, float(1 - sizes @ np.log(likelihoods) / by_chance)


class _Problem:
    """The parameters are the weights, the biases, the common rate's logit, and each pair's offset from it."""

    def __init__(self, evidence: Floats, labels: Integers, sizes: Floats) -> None:
        self.evidence, self.labels, self.sizes = evidence, labels, sizes
        self.sources, self.classes, _ = evidence.shape
        self.label_starts = np.searchsorted(labels, np.arange(self.classes))
        self.label_sizes = np.add.reduceat(sizes, self.label_starts)
        self.is_wrong = 1 - np.eye(self.classes)

    def starts(self) -> list[Floats]:
        """Rates read off the labels of the rows most surely of each class, for two guesses at how many those are.

        The evidence's own count misses a rare class. The labels' count overstates one that noise has swollen.
        """
        shares = self.evidence.mean(axis=0)
        surest = np.argsort(-shares, axis=1, kind="stable")
        ahead = np.cumsum(self.sizes[surest], axis=1) - self.sizes[surest]
        starts = []
        for wanted in (np.bincount(shares.argmax(axis=0), self.sizes, self.classes) / 2, self.label_sizes / 3):
            code, place = np.nonzero(ahead < wanted[:, None])
            anchors = surest[code, place]
            counts = np.zeros((self.classes, self.classes))
            np.add.at(counts, (code, self.labels[anchors]), self.sizes[anchors])
            rate = min(((counts * self.is_wrong).sum() + RATE_PRIOR[0]) / (counts.sum() + sum(RATE_PRIOR)), 0.45)
            expected = np.diag(counts)[:, None] * rate / (1 - rate) / (self.classes - 1)
            offsets = np.log((counts + 1) / (expected + 1)) * self.is_wrong
            weights = np.full(self.sources, START_WEIGHT / self.sources)
            starts.append(np.concatenate([weights, np.zeros(self.classes), [logit(rate)], offsets.ravel()]))
        return starts

    def model(self, parameters: Floats) -> NoiseModel:
        weights, biases, common, offsets = self._split(parameters)
        return NoiseModel(weights, biases, softmax((common + offsets - np.log(self.classes - 1)) * self.is_wrong, 1))

    def cost(self, parameters: Floats) -> tuple[float, Floats]:
        """The negative log posterior for each row, and its gradient."""
        weights, biases, common, offsets = self._split(parameters)
        model = self.model(parameters)
        beliefs = model.beliefs(self.evidence)
        blame = beliefs * model.rates[:, self.labels]
        likelihoods = blame.sum(axis=0)
        blame *= self.sizes / likelihoods
        moves = np.add.reduceat(blame, self.label_starts, axis=1)

        rate, (wrong, right) = expit(common), RATE_PRIOR
        sharpness = weights.sum() + 1e-6
        class_sizes = beliefs @ self.sizes + 1e-9
        hollow = np.log(self.label_sizes / class_sizes).clip(0)
        hollow_cost = HOLLOW_CLASS_COST / (self.classes - 1)
        cost = (
            -self.sizes @ np.log(likelihoods)
            - (wrong * np.log(rate) + right * np.log1p(-rate))
            + np.log1p((offsets / PAIR_SPREAD) ** 2).sum()
            - SHARPNESS * np.log(sharpness)
            + (WEIGHT_PENALTY * weights @ weights + BIAS_PENALTY * biases @ biases) / 2
            + hollow_cost * (hollow - np.log1p(hollow)).sum()
        )

        by_size = -hollow_cost * hollow / (1 + hollow) / class_sizes
        by_score = beliefs * self.sizes * (1 + by_size[:, None] - by_size @ beliefs) - blame
        by_pair = (moves.sum(axis=1, keepdims=True) * model.rates - moves) * self.is_wrong
        gradient = [
            np.tensordot(self.evidence, by_score) + WEIGHT_PENALTY * weights - SHARPNESS / sharpness,
            by_score.sum(axis=1) + BIAS_PENALTY * biases,
            [by_pair.sum() - wrong * (1 - rate) + right * rate],
            (by_pair + 2 * offsets / (PAIR_SPREAD**2 + offsets**2)).ravel(),
        ]
        return cost / self.sizes.sum(), np.concatenate(gradient) / self.sizes.sum()

    def _split(self, parameters: Floats) -> tuple[Floats, Floats, float, Floats]:
        end = self.sources + self.classes
        offsets = parameters[end + 1 :].reshape(self.classes, self.classes)
        return parameters[: self.sources], parameters[self.sources : end], parameters[end], offsets
