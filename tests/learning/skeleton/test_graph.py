from functools import partial

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from lunecut.errors import InvalidInput
from lunecut.learning.skeleton import exact
from lunecut.learning.skeleton.bounded import nearest
from lunecut.learning.skeleton.graph import beta_skeleton, distinct_skeleton
from lunecut.learning.skeleton.points import distinct_points
from lunecut.learning.skeleton.tree import build_tree

BETAS = [0.05, 0.7, 1, 1.4, 2, 3, 50]


def by_definition(points, beta):
    squared, edges = cdist(points, points, "sqeuclidean"), []
    for p in range(len(points)):
        a, b, c = squared[p], squared[p + 1 :], squared[p, p + 1 :, None]
        if beta >= 1:
            inside = np.maximum((2 - beta) * a + beta * b, (2 - beta) * b + beta * a) < beta * c * (1 - 1e-9)
        else:
            inside = a + b + 2 * np.sqrt(a) * np.sqrt(b * (1 - beta**2)) < c * (1 - 1e-9)
        edges += [[p, p + 1 + q] for q in np.flatnonzero(~inside.any(axis=1))]
    return edges


def by_each_algorithm(points, beta):
    for finder in (
        lambda tree, beta, *_: partial(exact.edges_by_tree, tree, beta),
        lambda tree, beta, *_: partial(exact.edges_by_scan, exact.as_scan_points(tree), beta),
    ):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(exact, "_faster_finder", finder)
            yield beta_skeleton(points, beta).tolist()


@pytest.mark.parametrize("beta", BETAS)
def test_both_algorithms_give_the_definition(points, beta):
    assert list(by_each_algorithm(points, beta)) == [by_definition(points, beta)] * 2


@settings(max_examples=150)
@given(
    arrays(np.int8, st.tuples(st.integers(1, 90), st.integers(1, 5)), elements=st.integers(-6, 6), fill=st.nothing()),
    st.sampled_from([1, 0.1, 1 / 3]),
    st.floats(0.01, 10) | st.sampled_from([1, 2]),
)
def test_ties_follow_the_definition(cells, step, beta):
    points = cells * float(step)
    assert list(by_each_algorithm(points, beta)) == [by_definition(points, beta)] * 2


@pytest.mark.parametrize(("columns", "beta"), [(2, 0.3), (2, 1), (3, 2.5), (5, 1), (5, 1.5), (12, 2)])
def test_the_algorithms_agree_on_deep_trees(columns, beta):
    rng = np.random.default_rng(columns)
    points = rng.normal(size=(4200, columns)) * rng.choice([0.01, 1], (4200, 1)) + rng.choice([0, 5], (4200, 1))
    assert list(by_each_algorithm(points, beta)) == [beta_skeleton(points, beta).tolist()] * 2


def test_a_square_has_both_diagonals():
    assert len(beta_skeleton([[0, 0], [0, 1], [1, 0], [1, 1]])) == 6


@pytest.mark.parametrize("exponent", [-1074, -600, 600, 1013])
@pytest.mark.parametrize("beta", [0.7, 2])
def test_magnitude_changes_nothing(exponent, beta):
    points = np.random.default_rng(0).integers(-2000, 2000, (80, 3)).astype(float)
    assert beta_skeleton(np.ldexp(points, exponent), beta).tolist() == by_definition(points, beta)


def test_tiny_values_are_refused_only_where_they_alone_tell_rows_apart():
    assert beta_skeleton([[0, 5e-324], [1, 0], [2, 0]]).tolist() == [[0, 1], [1, 2]]
    for points in ([[0], [1e-300], [2e-300], [1]], [[0], [1e-300], [2e-300], [1e300]]):
        with pytest.raises(InvalidInput, match="Round them"):
            beta_skeleton(points)


@pytest.mark.parametrize("beta", [1e-3, 1e300])
def test_extreme_betas_on_a_line(beta):
    assert list(by_each_algorithm(np.arange(99.0)[:, None], beta)) == [[[i, i + 1] for i in range(98)]] * 2


@pytest.mark.parametrize("bound", [1, 5, 40])
def test_a_bound_keeps_the_true_edges_to_near_neighbours(points, bound):
    distinct = distinct_points(points)[0]
    is_near = np.zeros((len(distinct), len(distinct)), bool)
    np.put_along_axis(is_near, nearest(build_tree(distinct), bound)[0], True, axis=1)
    for beta in BETAS:
        full = distinct_skeleton(points, beta)[1]
        assert np.array_equal(distinct_skeleton(points, beta, bound)[1], full[(is_near | is_near.T)[tuple(full.T)]])


@pytest.mark.parametrize("k", [1, 7, 1000])
def test_the_nearest_points_have_the_smallest_distances(points, k):
    points = distinct_points(points)[0]
    squared, k = cdist(points, points, "sqeuclidean"), min(k, len(points) - 1)
    np.fill_diagonal(squared, np.inf)
    near, found = nearest(build_tree(points), k)
    np.testing.assert_allclose(found, np.sort(squared)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(found, np.take_along_axis(squared, near, axis=1), rtol=1e-12)
    assert np.diff(np.sort(near)).all()


@pytest.mark.parametrize("shape", [(33, 1), (700, 1), (700, 3), (700, 12), (700, 40)])
@pytest.mark.parametrize("k", [1, 10, 32])
def test_of_equally_near_points_the_earlier_comes_first(shape, k):
    points = np.random.default_rng(k).integers(-1, 3, shape).astype(float)
    squared = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(squared, np.inf)
    assert np.array_equal(nearest(build_tree(points), k)[0], np.argsort(squared, kind="stable")[:, :k])


@pytest.mark.parametrize("bound", [None, 3])
def test_row_order_changes_nothing(points, bound):
    order = np.random.default_rng(0).permutation(len(points))
    shuffled = np.sort(order[beta_skeleton(points[order], 1.2, bound)], axis=1)
    assert sorted(shuffled.tolist()) == beta_skeleton(points, 1.2, bound).tolist()


@pytest.mark.parametrize(("columns", "bound"), [(2, None), (9, None), (9, 8)])
def test_thread_count_changes_nothing(columns, bound, monkeypatch):
    points, graphs = np.random.default_rng(0).random((1500, columns)), []
    for threads in (1, 4):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        graphs.append(beta_skeleton(points, 1, bound))
    assert np.array_equal(*graphs)


def test_distinct_points_are_numbered_by_value(points):
    distinct, groups = np.unique(points + 0.0, axis=0, return_inverse=True)
    found, edges = distinct_skeleton(points, 2)
    assert np.array_equal(found, groups)
    assert edges.tolist() == by_definition(distinct, 2)


def test_many_copies_stay_merged():
    groups, edges = distinct_skeleton(np.arange(300_000)[:, None] % 3)
    assert np.bincount(groups).tolist() == [100_000] * 3
    assert edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(("shape", "count"), [((0, 2), 0), ((1, 2), 0), ((4, 2), 6), ((3, 0), 3)])
@pytest.mark.parametrize("bound", [None, 2])
def test_tables_with_nothing_to_tell_apart(shape, count, bound):
    edges = beta_skeleton(np.ones(shape), max_neighbors=bound)
    assert (edges.shape, edges.dtype) == ((count, 2), np.int64)


def test_any_real_array_is_read_and_left_alone():
    points = np.random.default_rng(0).integers(0, 9, (60, 3)).astype(float)
    points.flags.writeable = False
    for form in (points, np.asfortranarray(points), points.astype(np.uint8), points.astype(">f4"), points[:, ::-1]):
        assert beta_skeleton(form).tolist() == by_definition(points, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1], [2, np.nan]],), "Row 1, column 1 is nan"),
        (([[-np.inf, 1], [2, 3]],), "Row 0, column 0 is -inf"),
        (([1, 2, 3],), "Reshape"),
        (([[1, 2], [3]],), "real numbers"),
        (([["a"], ["b"]],), "real numbers"),
        (([[1j], [2]],), "real numbers"),
        *((([[0], [1]], beta), "beta is") for beta in (0, -1, np.nan, np.inf, "1", None)),
        *((([[0], [1]], 1, bound), "max_neighbors is") for bound in (0, 1.5, True)),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InvalidInput, match=message):
        beta_skeleton(*arguments)
