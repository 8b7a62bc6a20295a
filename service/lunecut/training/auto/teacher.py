"""The teacher: a smooth estimate of each class's probability, regularised by leave-one-out error. It is not stored."""

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import softmax

from lunecut.records import Floats, Integers
from lunecut.training.auto.ridges import GaussianRidge, LaplaceRidge, LinearRidge
from lunecut.training.auto.soft import Singles
from lunecut.training.auto.space import Space

USUAL_SLOPES = np.array([4.0, 0.3])
SLOPE_SPREADS = np.array([4.0, 0.5])
KNEE = 0.02
NOISE_COST = 1.0
MAX_LINK_CELLS = 200_000


class Teacher:
    """Three ridge regressions, blended and turned into probabilities on their leave-one-out scores."""

    def __init__(self, space: Space, raw: Floats, codes: Integers, class_count: int) -> None:
        """The rows must come in random order."""
        self.space = space
        targets = np.eye(class_count, dtype=np.float32)[codes]
        plain, ranked = space.place(raw)
        self.centre, self.unit = plain.mean(axis=0), 1 / np.sqrt(plain.var(axis=0).sum() + np.float32(1e-12))
        plain = (plain - self.centre) * self.unit
        self.laplace = LaplaceRidge(ranked, targets)
        self.gaussian, self.linear = GaussianRidge(plain, targets), LinearRidge(plain, targets)

        held_out = np.stack([self.laplace.held_out, self.gaussian.held_out, self.linear.held_out], axis=-1)
        rows, shares = MAX_LINK_CELLS // class_count, targets.mean(axis=0)
        blend = nnls((held_out[:rows] - shares[:, None]).reshape(-1, 3), (targets[:rows] - shares).ravel())[0] + 1e-6
        self.blend = (blend / blend.sum()).astype(np.float32)
        scores = held_out @ self.blend
        self.slopes, self.noise, self.offsets = _link(
            _views(scores[:rows].T.astype(np.float64, order="C")), codes[:rows]
        )
        self.held_out = self._beliefs(scores)
        """(rows, classes): the beliefs about each training row, without its own label."""

    def beliefs(self, raw: Floats, sources: Integers) -> Singles:
        """(rows, classes) probabilities of the true class, for rows that lie near the training rows `sources`."""
        plain, ranked = self.space.place(raw)
        plain = (plain - self.centre) * self.unit
        scores = self.laplace.scores(ranked, sources), self.gaussian.scores(plain), self.linear.scores(plain)
        return self._beliefs(np.stack(scores, axis=-1) @ self.blend)

    def _beliefs(self, scores: Singles) -> Singles:
        return np.asarray(softmax(np.tensordot(self.slopes, _views(scores), 1) + self.offsets, axis=1), np.float32)


def _views(scores: Floats | Singles) -> Floats:
    """The scores, and about their logarithm, which tells a rare class's small probabilities apart."""
    return np.array([scores, np.arcsinh(scores / KNEE)])


def _link(views: Floats, codes: Integers) -> tuple[Floats, float, Floats]:
    """The likeliest slopes, noise and offsets in P(label) = (1 − noise)·softmax(slopes·views + offsets) + noise / C.

    `views` is (2, classes, rows). Weak priors hold all three on small tables.
    """
    classes, rows = views.shape[1], np.arange(len(codes))
    usual, spreads = np.append(USUAL_SLOPES, np.zeros(classes)), np.append(SLOPE_SPREADS, np.ones(classes))

    def cost(values: Floats) -> tuple[float, Floats]:
        noise, drifts = values[0], values[1:]
        slopes, offsets = np.split(usual + spreads * drifts, [2])
        beliefs = softmax(np.tensordot(slopes, views, 1) + offsets[:, None], axis=0)
        own = beliefs[codes, rows]
        likelihoods = (1 - noise) * own + noise / classes
        beliefs[codes, rows] -= 1
        beliefs *= (1 - noise) * own / likelihoods
        pulls = np.append(np.tensordot(views, beliefs), beliefs.sum(axis=1)) * spreads + drifts
        total = drifts @ drifts / 2 + NOISE_COST * noise - np.log(likelihoods).sum()
        return total, np.append(((own - 1 / classes) / likelihoods).sum() + NOISE_COST, pulls)

    start = np.append(0.05, np.zeros(2 + classes))
    bounds = [(1e-4, 0.9), *((least, None) for least in -USUAL_SLOPES / SLOPE_SPREADS), *[(None, None)] * classes]
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5}).x
    slopes, offsets = np.split(usual + spreads * best[1:], [2])
    return slopes, float(best[0]), offsets
