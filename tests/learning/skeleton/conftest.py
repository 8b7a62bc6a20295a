import itertools

import numpy as np
import pytest


def _shapes():
    rng = np.random.default_rng(0)
    turns = np.arange(150) * np.pi / 75
    return {
        "one column": rng.random((150, 1)),
        **{f"uniform {columns}-D": rng.random((200, columns)) for columns in (2, 3, 7, 30)},
        "grid of tenths": np.array(list(itertools.product(range(13), repeat=2))) * 0.1,
        "circle and centre": np.r_[np.c_[np.cos(turns), np.sin(turns)], [[0, 0]]],
        "collinear": np.outer(rng.permutation(150), [1, 2, -3]),
        "copies": rng.integers(-3, 4, (200, 2)) * rng.choice([-1.0, 1.0], (200, 2)),
        "near copies": np.repeat(rng.random((30, 2)), 6, axis=0) + rng.normal(0, 1e-11, (180, 2)),
        "one-hot": np.hstack([np.eye(size)[rng.integers(0, size, 200)] for size in (2, 5, 20)]),
        "one-hot beside numbers": np.c_[
            rng.normal(size=(200, 2)), np.eye(70)[rng.integers(0, 70, 200)] * 0.7, rng.integers(0, 2, (200, 9)) * 3 - 1
        ],
        "all equally far": np.eye(70),
        "distant clusters": rng.random((180, 3)) + np.repeat([0, 1e7, 3e9], 60)[:, None],
        "heavy tails": rng.standard_cauchy((200, 2)) ** 3,
        "far outlier": np.r_[rng.random((150, 2)), [[1e100, 0]]],
        "far from the origin": rng.random((150, 2)) + 1e13,
        "constant column": np.c_[rng.random((150, 2)), np.full(150, 1e300)],
    }


SHAPES = _shapes()


@pytest.fixture(params=SHAPES)
def points(request):
    """Each kind of table that trips a geometric algorithm."""
    return SHAPES[request.param].astype(float)
