import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lunecut.errors import InvalidInput
from lunecut.skeleton.nearest import nearest_neighbors


@pytest.mark.parametrize("k", [1, 7, 1000])
def test_distances_are_the_smallest(points, k):
    squared = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(squared, np.inf)
    near, found = nearest_neighbors(points, k)
    np.testing.assert_allclose(found, np.sort(squared)[:, : min(k, len(points) - 1)], rtol=1e-12)
    np.testing.assert_allclose(found, np.take_along_axis(squared, near, axis=1), rtol=1e-12)
    assert np.diff(np.sort(near)).all()


@pytest.mark.parametrize("columns", [1, 3, 12, 40])
@pytest.mark.parametrize("k", [1, 10, 50])
def test_ties_go_by_value_and_then_by_row(columns, k):
    points = np.random.default_rng(k).integers(-1, 3, (700, columns))
    order = np.lexsort(points.T[::-1])
    squared = cdist(points, points[order], "sqeuclidean")
    squared[order, np.arange(700)] = np.inf
    assert np.array_equal(nearest_neighbors(points, k)[0], order[np.argsort(squared, kind="stable")[:, :k]])


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_tables_of_one_point(rows):
    near, squared = nearest_neighbors(np.ones((rows, 2)), 5)
    assert near.tolist() == [[other for other in range(rows) if other != row] for row in range(rows)]
    assert not squared.any()


def test_k_is_checked():
    with pytest.raises(InvalidInput, match="k is 0"):
        nearest_neighbors([[0], [1]], 0)


def test_a_leaf_of_one_point_has_no_other_neighbours_in_it():
    near, _ = nearest_neighbors(np.arange(33)[:, None], 1)
    assert near.ravel().tolist() == [1, *range(32)]
