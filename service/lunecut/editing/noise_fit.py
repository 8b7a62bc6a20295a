"""The noise model is fitted to the labels as given, by maximum posterior.

The labels alone cannot always tell noise from overlap, so the priors below say which reading to prefer.
"""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit, softmax

from lunecut.editing.noise import NoiseModel
from lunecut.records import Floats, Integers

RATE_PRIOR = (1.0, 8.0)  # imagined wrong and right labels behind the common rate
PAIR_SPREAD = 0.3  # Cauchy scale of a pair's log rate about the common one: most follow it, a few are far off
SHARPNESS = 4.0  # against a flat p, which would explain all noise as overlap
BLUR_COST = 1.5  # against rates near chance, which would explain all overlap as noise
HOLLOW_COST = 8.0  # against calling most of a class wrong
WEIGHT_PENALTY = 0.035
BIAS_PENALTY = 0.05

# The rows most surely of a class are taken to belong to it, and more firmly as their labels agree.
ANCHOR_SHARE = 0.2
# A long table outweighs the priors above, and would read a low, steady noise as overlap. So its anchors count more.
ANCHOR_ROWS = (2**13, 2**15)
ANCHOR_WEIGHTS = (0.5, 2.0)
ANCHOR_PURITY = (0.7, 0.95)

START_WEIGHT = 2.0
SEARCH = {"maxiter": 100, "ftol": 1e-6}


def fit_noise(evidence: Floats, labels: Integers, sizes: Floats) -> tuple[NoiseModel, float]:
    """The most probable model, and the log-likelihood that it gains over guessing labels by their frequency.

    `evidence` is (sources, classes, cells). `labels` is sorted and holds every class, and a cell counts `sizes` times.
    """
    problem = NoiseProblem(evidence, labels, sizes)
    lengths = [problem.sources, problem.classes, 1, problem.classes**2]
    bounds = Bounds(np.repeat([0, -40, -16, -16], lengths), np.repeat([40, 40, 1, 16], lengths))
    fits = [
        minimize(problem.cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=SEARCH)
        for start in problem.starts
    ]
    model = problem.model(min(fits, key=lambda fit: fit.fun).x)
    likelihoods = (model.beliefs(evidence) * model.rates[:, labels]).sum(axis=0)
    by_frequency = problem.label_sizes @ np.log(problem.label_sizes / sizes.sum())
    return model, float(sizes @ np.log(likelihoods) - by_frequency)


class NoiseProblem:
    """The parameters are the weights, the biases, the common rate's logit, and each pair's offset from it."""

    def __init__(self, evidence: Floats, labels: Integers, sizes: Floats) -> None:
        self.evidence, self.labels, self.sizes = evidence, labels, sizes
        self.sources, self.classes, _ = evidence.shape
        self.label_starts = np.searchsorted(labels, np.arange(self.classes))
        self.label_counts = np.bincount(labels)
        self.label_sizes = np.add.reduceat(sizes, self.label_starts)
        self.is_wrong = 1 - np.eye(self.classes)

        shares = evidence.mean(axis=0)
        self._surest = np.argsort(-shares, axis=1)
        self._surer = np.cumsum(sizes[self._surest], axis=1) - sizes[self._surest]
        won = np.bincount(shares.argmax(axis=0), sizes, self.classes).astype(np.float64)
        # Two guesses at the size of each class: the evidence misses a rare class, and noise swells its label.
        first, second = (self._start(self._anchors(wanted)[1]) for wanted in (won / 2, self.label_sizes / 3))
        self.starts = [first] if np.allclose(first, second, atol=0.5) else [first, second]

        self.anchors, counts = self._anchors(ANCHOR_SHARE * won)
        purity = np.diag(counts) / (counts.sum(axis=1) + 1)
        # Pure anchors prove nothing unless a second class can be recognised too.
        purity = np.minimum(purity, (purity + np.sort(purity)[-2]) / 2)
        trust = np.interp(purity, ANCHOR_PURITY, (0, np.interp(sizes.sum(), ANCHOR_ROWS, ANCHOR_WEIGHTS)))
        self.anchor_sizes = trust[self.anchors[0]] * sizes[self.anchors[1]]
        self.observed = sizes + np.bincount(self.anchors[1], self.anchor_sizes, len(sizes))

    def model(self, parameters: Floats) -> NoiseModel:
        weights, biases, common, offsets = self._split(parameters)
        return NoiseModel(weights, biases, softmax((common + offsets - np.log(self.classes - 1)) * self.is_wrong, 1))

    def cost(self, parameters: Floats) -> tuple[float, Floats]:
        """The negative log posterior for each row, and its gradient."""
        weights, biases, common, offsets = self._split(parameters)
        model = self.model(parameters)
        beliefs = model.beliefs(self.evidence)
        blame = np.repeat(model.rates, self.label_counts, axis=1)
        blame *= beliefs
        likelihoods = blame.sum(axis=0)
        blame *= self.sizes / likelihoods
        moves = np.add.reduceat(blame, self.label_starts, axis=1)

        rivals = self.classes - 1
        rate, (wrong, right) = expit(common), RATE_PRIOR
        sharpness = weights.sum() + 1e-6
        staying = np.diag(model.rates)
        blur = 2 * (1 - staying).sum() / rivals  # 2 if labels say nothing of the class
        class_sizes = beliefs @ self.sizes + 1e-9
        hollow = np.log(self.label_sizes / class_sizes).clip(0)
        cost = (
            -self.sizes @ np.log(likelihoods)
            - self.anchor_sizes @ np.log(beliefs[self.anchors] + 1e-300)
            - (wrong * np.log(rate) + right * np.log1p(-rate))
            + np.log1p((offsets / PAIR_SPREAD) ** 2).sum()
            - SHARPNESS * np.log(sharpness)
            + BLUR_COST * blur**4
            + HOLLOW_COST / rivals * (hollow - np.log1p(hollow)).sum()
            + (WEIGHT_PENALTY * weights @ weights + BIAS_PENALTY * biases @ biases) / 2
        )

        by_size = -HOLLOW_COST / rivals * hollow / (1 + hollow) / class_sizes
        by_score = np.outer(by_size, self.sizes)
        by_score += self.observed - self.sizes * (by_size @ beliefs)
        by_score *= beliefs
        by_score -= blame
        by_score[self.anchors] -= self.anchor_sizes
        leaving = moves.sum(axis=1) + 8 * BLUR_COST * blur**3 / rivals * staying
        by_pair = (leaving[:, None] * model.rates - moves) * self.is_wrong
        by_weight = self.evidence.reshape(self.sources, -1) @ by_score.ravel()
        gradient = [
            by_weight + WEIGHT_PENALTY * weights - SHARPNESS / sharpness,
            by_score.sum(axis=1) + BIAS_PENALTY * biases,
            [by_pair.sum() - wrong * (1 - rate) + right * rate],
            (by_pair + 2 * offsets / (PAIR_SPREAD**2 + offsets**2)).ravel(),
        ]
        rows = self.label_sizes.sum()
        return cost / rows, np.concatenate(gradient) / rows

    def _anchors(self, wanted: Floats) -> tuple[tuple[Integers, Integers], Floats]:
        """The (class, cell) pairs of the `wanted` rows most surely of each class, and their labels (class, label)."""
        code, place = np.nonzero(self._surer < wanted[:, None])
        cell = self._surest[code, place]
        counts = np.zeros((self.classes, self.classes))
        np.add.at(counts, (code, self.labels[cell]), self.sizes[cell])
        return (code, cell), counts

    def _start(self, counts: Floats) -> Floats:
        """Parameters whose rates are read off the anchors' labels."""
        rate = min(((counts * self.is_wrong).sum() + RATE_PRIOR[0]) / (counts.sum() + sum(RATE_PRIOR)), 0.45)
        expected = np.diag(counts)[:, None] * rate / (1 - rate) / (self.classes - 1)
        offsets = np.log((counts + 1) / (expected + 1)) * self.is_wrong
        weights = np.full(self.sources, START_WEIGHT)
        return np.concatenate([weights, np.zeros(self.classes), [logit(rate)], offsets.ravel()])

    def _split(self, parameters: Floats) -> tuple[Floats, Floats, float, Floats]:
        end = self.sources + self.classes
        offsets = parameters[end + 1 :].reshape(self.classes, self.classes)
        return parameters[: self.sources], parameters[self.sources : end], parameters[end], offsets
