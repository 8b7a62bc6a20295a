import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from lunecut.training.auto import ridges


def sample(rows, columns):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows, columns)).astype(np.float32)
    return points, np.eye(2, dtype=np.float32)[(points[:, 0] > 0).astype(int)]


def test_linear_held_out_scores_equal_refitting_without_the_row(monkeypatch):
    monkeypatch.setattr(ridges, "PENALTIES", np.array([2.0], np.float32))
    points, targets = sample(30, 4)
    wanted = cross_val_predict(Ridge(2.0), points, targets, cv=LeaveOneOut())
    assert ridges.LinearRidge(points, targets).held_out == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("columns", [1, 4, 7])
def test_laplace_scores_equal_solving_with_and_without_the_row(monkeypatch, columns):
    monkeypatch.setattr(ridges, "PENALTIES", np.full(3, 0.5, np.float32))
    points, targets = sample(30, columns)
    ridge, level = ridges.LaplaceRidge(points, targets), targets.mean(axis=0)
    distances = cdist(points, points, "cityblock")
    likeness = np.exp(-distances / distances.mean())

    def solved(known):
        weights = np.linalg.solve(likeness[known][:, known] + 0.5 * np.eye(len(known)), targets[known] - level)
        return likeness[:, known] @ weights + level

    rows = np.arange(30)
    assert ridge.scores(points, rows) == pytest.approx(solved(rows), abs=1e-4)
    assert ridge.held_out == pytest.approx(np.array([solved(np.delete(rows, row))[row] for row in rows]), abs=1e-4)


def test_cells_hold_each_row_once_with_its_neighbours(monkeypatch):
    monkeypatch.setattr(ridges, "CELL_ROWS", 100)
    points, targets = sample(450, 2)
    ridge = ridges.LaplaceRidge(points, targets)
    assert sorted(np.concatenate(ridge.cells)) == list(range(450)) and max(map(len, ridge.cells)) <= 100
    assert (ridge.homes[ridge.neighbours] == ridge.homes[:, None]).all()
    assert (ridge.held_out.argmax(axis=1) == targets.argmax(axis=1)).mean() > 0.95
