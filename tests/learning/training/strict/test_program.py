"""The three programmes against their definitions, solved whole by scipy."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.svm import SVC

from lunecut.learning.training.strict.cuts import Points, cut_along
from lunecut.learning.training.strict.program import Loss, Program
from lunecut.learning.training.strict.refinement import fewest_missed, widest_margin
from lunecut.learning.training.strict.search import ENTROPY_LEVELS


def overlapping(seed, rows=240, terms=4, shift=1.5):
    rng = np.random.default_rng(seed)
    own = rng.random(rows) < 0.5
    return rng.normal(size=(rows, terms)) + shift * own[:, None], own, rng.integers(1, 4, rows).astype(float)


def primal_optimum(points, own, weights, loss, sum_sign):
    """Over w⁺, w⁻, θ and one y for each hinge."""
    terms, levels = points.shape[1], np.repeat(loss.levels, (own & (weights > 0)).sum())
    inside, outside = np.tile(points[own & (weights > 0)], (len(loss.levels), 1)), points[~own & (weights > 0)]
    rows = [
        np.hstack([-inside, inside, np.ones((len(inside), 1)), -np.eye(len(inside))]),
        np.hstack([outside, -outside, -np.ones((len(outside), 1)), np.zeros((len(outside), len(inside)))]),
        np.repeat([-sum_sign, sum_sign, 0], [terms, terms, len(inside) + 1]),
    ]
    costs = [*[loss.l1] * 2 * terms, 0, *np.tile(weights[own & (weights > 0)], len(loss.levels)) / len(loss.levels)]
    bounds = [(0, loss.max_weight)] * 2 * terms + [(None, None)] + [(0, None)] * len(inside)
    return linprog(costs, np.vstack(rows), [*-levels, *[-1] * len(outside), -abs(sum_sign)], bounds=bounds).fun


def one_hot(seed, rows=200):
    """Mostly zeros, with columns that add up to a constant, repeated rows and ties everywhere."""
    rng = np.random.default_rng(seed)
    points = np.hstack([np.eye(size)[rng.integers(0, size, rows)] for size in (2, 5, 9)])
    return points, points @ rng.normal(size=16) + rng.normal(size=rows) > 0, np.ones(rows)


def near_copies(seed):
    points, own, weights = overlapping(seed)
    return np.vstack([points[:120], points[:120] + 1e-5 * points[120:]]), np.tile(own[:120], 2), weights


TABLES = {
    "apart": overlapping(0),
    "mixed": overlapping(0, shift=0.3),
    "one-hot": one_hot(0),
    "near copies": near_copies(0),
    "wide": overlapping(0, rows=90, terms=40, shift=0.1),
}


@pytest.mark.parametrize(
    ("table", "sum_sign"), [*((name, 0) for name in TABLES), ("mixed", 1), ("mixed", -1), ("wide", -1)]
)
@pytest.mark.parametrize("loss", [Loss((1.0,)), Loss(ENTROPY_LEVELS), Loss((1.0,), l1=3), Loss((1.0,), max_weight=0.3)])
def test_the_linear_programme_stays_optimal_as_rows_leave(loss, table, sum_sign, monkeypatch):
    monkeypatch.setattr("lunecut.learning.training.strict.program.TERMS_AT_ONCE", 16)
    points, own, weights = (array.copy() for array in TABLES[table])
    program = Program(Points(points), own, loss, sum_sign)
    for leaving in ([], np.flatnonzero(~own)[:2], range(60), np.argsort(points[:, 0])[:30]):
        weights[leaving] = 0
        direction = program.solve(weights)
        heights = points @ direction
        heights -= heights[~own & (weights > 0)].max() + 1
        shortfall = np.maximum(0, np.subtract.outer(loss.levels, heights[own])).mean(axis=0)
        reached = weights[own] @ shortfall + loss.l1 * np.abs(direction).sum()
        assert reached == pytest.approx(primal_optimum(points, own, weights, loss, sum_sign), rel=1e-5, abs=1e-6)
        assert sum_sign * direction.sum() >= abs(sum_sign) - 1e-6
        assert np.abs(direction).max() <= (loss.max_weight or np.inf) + 1e-6


def test_the_entropy_hinges_follow_the_cross_entropy():
    heights = np.linspace(-8, 8, 100)
    hinges = np.maximum(0, np.subtract.outer(ENTROPY_LEVELS, heights)).mean(axis=0)
    np.testing.assert_allclose(hinges, np.log1p(np.exp(-heights)), atol=0.11)


@pytest.mark.parametrize("seed", range(4))
def test_count_claims_as_much_as_any_line_can(seed):
    points, own, weights = overlapping(seed, rows=50, terms=2, shift=1)
    normals = [(points[i] - points[j])[::-1] * [1, -1] for i, j in combinations(range(50), 2)]
    tilted = [
        sign * normal + tilt * normal[::-1] * [1, -1]
        for normal in normals
        for sign in (1, -1)
        for tilt in (-1e-3, 1e-3)
    ]
    heights = points @ np.transpose(tilted)
    claimable = weights @ (heights > heights[~own].max(axis=0))
    poor = cut_along(tilted[np.where(claimable > 0, claimable, np.inf).argmin()], Points(points), own, weights)
    assert poor.size < claimable.max()
    assert fewest_missed(poor, Points(points), own, weights, work_limit=200).size == claimable.max()


@pytest.mark.parametrize("seed", range(4))
def test_the_widest_margin_is_the_support_vector_machines(seed):
    points, own, weights = overlapping(seed, shift=5)
    cut = cut_along(np.array([1.0, 0.5, 1.0, 0.6]), Points(points), own, weights)
    assert len(cut.claimed) == own.sum()
    expected = SVC(kernel="linear", C=1e6, tol=1e-6).fit(points, own).coef_[0]
    wider = widest_margin(cut, Points(points), own, weights, keep_zeros=False)
    np.testing.assert_allclose(wider.weights, expected / np.linalg.norm(expected), atol=2e-3)
