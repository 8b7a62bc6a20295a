"""Evidence from the skeleton: distance-weighted votes within two hops."""

import numpy as np
from scipy.sparse import csr_array

from lunecut.editing.cells import Cells, blocks
from lunecut.records import Floats, Integers

SOFTENING = 0.3


def skeleton_shares(cells: Cells, points: Floats, edges: Integers) -> Floats:
    """(cells, classes): each neighbour reports the vote around itself, without the vote of the row being judged."""
    lengths = np.zeros(len(edges))
    for block in blocks(np.arange(len(edges)), points.shape[1]):
        gaps = points[edges[block, 0]] - points[edges[block, 1]]
        lengths[block] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    # A copy of the point weighs 1, and other neighbours less with distance.
    softening = SOFTENING * np.median(lengths) if lengths.any() else 1.0
    weights = csr_array((softening / (lengths + softening + 1e-300), edges.T), shape=(len(points), len(points)))
    weights = weights + weights.T

    counts = cells.counts().toarray()
    sizes = counts.sum(axis=1)
    around = weights @ counts + counts
    turnout = around.sum(axis=1)
    opinions = around / turnout[:, None]
    votes: Floats = (weights @ (sizes[:, None] * opinions) + (sizes - 1)[:, None] * opinions)[cells.sites]
    echo = (weights * weights) @ (sizes / turnout) + (sizes - 1) / turnout
    votes[np.arange(len(cells)), cells.classes] -= echo[cells.sites]
    np.maximum(votes, 1e-12, out=votes)
    votes /= votes.sum(axis=1, keepdims=True)
    return votes
