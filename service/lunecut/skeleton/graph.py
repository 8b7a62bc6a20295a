"""Beta-skeletons of a set of points."""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lunecut.skeleton.nearest import nearest_neighbors

Indices = NDArray[np.intp]


def beta_skeleton(points: ArrayLike, beta: float = 1.0, max_neighbors: int | None = None) -> Indices:
    """The edges (m, 2) between rows, i < j, sorted."""
    groups, edges = distinct_skeleton(points, beta, max_neighbors)
    joined = np.eye(groups.max() + 1, dtype=bool)
    joined[edges[:, 0], edges[:, 1]] = joined[edges[:, 1], edges[:, 0]] = True
    return np.argwhere(np.triu(joined[groups][:, groups], 1))


def distinct_skeleton(points: ArrayLike, beta: float = 1.0, max_neighbors: int | None = None) -> tuple[Indices, Indices]:
    """Each row's distinct point, numbered in order of value, and the edges between distinct points."""
    groups, (edges,) = distinct_skeletons(points, [beta], max_neighbors)
    return groups, edges


def distinct_skeletons(
    points: ArrayLike, betas: Sequence[float], max_neighbors: int | None = None
) -> tuple[Indices, list[Indices]]:
    """`distinct_skeleton` for several betas, from one search."""
    distinct, groups = np.unique(np.asarray(points, dtype=np.float64) + 0.0, axis=0, return_inverse=True)
    near, _ = nearest_neighbors(distinct, max_neighbors or len(distinct))
    graphs = []
    for beta in betas:
        p, rank = np.nonzero(_joined(distinct, near, float(beta)))
        q = near[p, rank]
        keys = np.unique(np.minimum(p, q) * len(distinct) + np.maximum(p, q))
        graphs.append(np.column_stack(np.divmod(keys, len(distinct))))
    return groups, graphs


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _joined(points: NDArray[np.float64], near: Indices, beta: float) -> NDArray[np.bool_]:
    joined = np.ones(near.shape, np.bool_)
    for p in range(len(points)):
        for rank, q in enumerate(near[p]):
            for r in near[p, :rank] if beta <= 2 else np.arange(len(points)):
                a = b = c = 0.0
                for j in range(points.shape[1]):
                    a += (points[p, j] - points[r, j]) ** 2
                    b += (points[q, j] - points[r, j]) ** 2
                    c += (points[p, j] - points[q, j]) ** 2
                if beta >= 1:
                    side = max((2 - beta) * a + beta * b, (2 - beta) * b + beta * a) / beta
                else:
                    side = a + b + 2 * np.sqrt(a * b * (1 - beta**2))
                if side < c * (1 - 1e-9):
                    joined[p, rank] = False
                    break
    return joined
