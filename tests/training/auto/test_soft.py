import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from lunecut.training.auto.planes import Objective, Planes, with_ones
from lunecut.training.auto.soft import FLOOR, loss_and_slopes
from lunecut.training.auto.thinning import refitted, thinned


def defined_loss(margins, labels, targets):
    shares, reach = np.full(targets.shape, float(FLOOR)), 1.0
    for margin, label in zip([*margins, np.inf], labels, strict=True):
        shares[label] += reach * expit(margin)
        reach = reach * expit(-margin)
    return 2 * (targets * (1 - np.sqrt(shares))).sum()


@pytest.mark.parametrize("steps", [1, 2, 6])
def test_the_loss_and_its_slopes_are_as_defined(steps):
    rng = np.random.default_rng(steps)
    margins, labels, targets = rng.normal(0, 2, (steps, 9)), rng.integers(3, size=steps + 1), rng.random((3, 12))
    slopes = margins.astype(np.float32)
    loss = loss_and_slopes(slopes, labels, targets.astype(np.float32), 3)
    assert loss == pytest.approx(defined_loss(margins, labels, targets[:, 3:]), rel=1e-4)
    wanted = approx_fprime(margins.ravel(), lambda flat: defined_loss(flat.reshape(steps, 9), labels, targets[:, 3:]))
    assert slopes.ravel() == pytest.approx(wanted, abs=1e-3)


@pytest.fixture
def logistic():
    """Targets σ(z) for z = 2·x₁ − x₄ + ½. The loss is least at the margin 2·z."""
    points = with_ones(np.random.default_rng(0).normal(size=(2048, 6)).astype(np.float32))
    plane = np.array([2, 0, 0, -1, 0, 0, 0.5], np.float32)
    return Objective(
        points, expit(np.array([points @ plane, -points @ plane])), np.full(7, 1e-7, np.float32)
    ), 2 * plane


def test_descent_finds_the_known_best_plane(logistic):
    objective, best = logistic
    found = objective.fit(Planes(np.zeros((1, 7)), np.arange(2)), 600)
    assert found.weights[0] == pytest.approx(best, abs=0.05)


def test_thinning_drops_just_the_idle_weights_and_a_refit_does_not_bring_them_back(logistic):
    objective, best = logistic
    thin = thinned(objective, Planes(best[None] + np.float32(0.03), np.arange(2)), 1e-4, 400)
    for planes in (thin, refitted(objective, thin, 400)):
        assert np.flatnonzero(planes.weights[0]).tolist() == [0, 3, 6]
        assert planes.weights[0] == pytest.approx(best, abs=0.05)
