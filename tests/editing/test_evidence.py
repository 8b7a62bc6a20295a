"""Each source of evidence, and the noise model, against its definition."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.linear_model import Ridge

from lunecut.editing import ridge
from lunecut.editing.cells import Cells
from lunecut.editing.noise_fit import NoiseProblem, fit_noise
from lunecut.editing.regions import REGION_SITES, split_regions
from lunecut.editing.trees import tree_shares
from lunecut.editing.walks import skeleton_shares
from lunecut.skeleton.graph import distinct_skeleton


def cells_of(points, labels):
    return Cells.gather(points, np.unique(points, axis=0, return_inverse=True)[1], labels)


def table_with_copies(rows=60):
    random = np.random.default_rng(0)
    return random.integers(4, size=(rows, 3)).astype(float), random.integers(3, size=rows)


def test_ridge_equals_a_refit_without_the_row(monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([2.0]))
    points, labels = table_with_copies()
    cells, cell_of_row = cells_of(points, labels)
    shares = ridge.ridge_shares(cells, cells.points.astype(np.float32))[cell_of_row]
    for row in range(len(points)):
        others = np.arange(len(points)) != row
        refit = Ridge(2 * points.var(axis=0).sum()).fit(points[others], np.eye(3)[labels[others]])
        assert shares[row] == pytest.approx(refit.predict(points[[row]])[0], abs=1e-4)


def test_a_rows_own_label_has_no_say_in_its_skeleton_vote():
    points, labels = table_with_copies()

    def vote(labels, row):
        cells, cell_of_row = cells_of(points, labels)
        return skeleton_shares(cells, cells.points, distinct_skeleton(points)[1])[cell_of_row[row]]

    for row in range(0, len(points), 5):
        changed = np.where(np.arange(len(points)) == row, (labels + 1) % 3, labels)
        assert vote(changed, row) == pytest.approx(vote(labels, row))


def test_trees_find_the_telling_column_and_do_not_memorise():
    random = np.random.default_rng(0)
    points = random.normal(size=(1000, 6))
    cells, _ = cells_of(points, (points[:, 4] > 0).astype(int))
    shares, importance = tree_shares(cells, cells.points.astype(np.float32))
    assert np.mean(shares.argmax(axis=1) == cells.classes) > 0.97
    assert importance[4] > 0.9 * importance.sum()

    cells, _ = cells_of(points, random.integers(2, size=1000))
    shares, _ = tree_shares(cells, cells.points.astype(np.float32))
    assert np.mean(shares.argmax(axis=1) == cells.classes) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_regions_hold_each_site_once(spread):
    points = spread * np.random.default_rng(0).normal(size=(20_000, 3))
    points[:2, 0] = 1e300, -1e300
    cells = Cells(points, np.arange(20_000), np.zeros(20_000, int), np.ones(20_000, int), 1)
    regions = split_regions(cells)
    assert np.array_equal(np.sort(np.concatenate(regions)), np.arange(20_000))
    assert all(REGION_SITES / 2 < len(region) <= REGION_SITES for region in regions)


def drawn_from_the_model(rates, rows):
    random = np.random.default_rng(0)
    evidence = random.dirichlet([0.3] * 3, rows).T
    chances = rates.T @ softmax(10 * evidence, axis=0)
    labels = (random.random(rows) > np.cumsum(chances, axis=0)).sum(axis=0)
    order = np.argsort(labels)
    return np.array([evidence, random.dirichlet([1] * 3, rows).T])[:, :, order], labels[order], np.ones(rows)


RATES = np.array([[0.96, 0.02, 0.02], [0.25, 0.73, 0.02], [0.02, 0.02, 0.96]])


def test_the_fit_recovers_the_rates_and_the_useful_source():
    model, gain = fit_noise(*drawn_from_the_model(RATES, 10_000))
    assert model.rates == pytest.approx(RATES, abs=0.025)
    assert model.weights == pytest.approx([10, 0], abs=1.5)
    assert gain > 1000


def test_the_gradient_is_that_of_the_cost():
    problem = NoiseProblem(*drawn_from_the_model(RATES, 300))
    at = problem.starts[0] + 0.3 * np.random.default_rng(0).normal(size=len(problem.starts[0]))
    assert problem.cost(at)[1] == pytest.approx(approx_fprime(at, lambda x: problem.cost(x)[0], 1e-7), abs=1e-5)
