"""Exact nearest neighbours."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist


def nearest_neighbors(points: ArrayLike, k: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each row's min(k, n − 1) nearest other rows, nearest first: (indices, squared distances). Ties go by value."""
    points = np.asarray(points, dtype=np.float64)
    k = max(0, min(k, len(points) - 1))
    order = np.lexsort(points.T[::-1])
    ordered = points[order]
    indices, distances = np.empty((len(points), k), np.intp), np.empty((len(points), k))
    for p, row in enumerate(order):
        squared = cdist(ordered[[p]], ordered, "sqeuclidean")[0]
        squared[p] = np.inf
        near = np.flatnonzero(squared <= np.partition(squared, k - 1)[k - 1])
        near = near[np.argsort(squared[near], kind="stable")[:k]]
        indices[row], distances[row] = order[near], squared[near]
    return indices, distances
