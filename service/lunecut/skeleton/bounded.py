"""The edges of the skeleton that join a point to one of its nearest neighbours."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lunecut.numeric.threads import in_threads
from lunecut.skeleton.blocker import are_joined
from lunecut.skeleton.blocks import distances, empty_blocks, lanes_below, put
from lunecut.skeleton.compiled import Floats, Indices, batches, kernel
from lunecut.skeleton.lanes import WIDTH
from lunecut.skeleton.memory import EdgeBudget
from lunecut.skeleton.nearest import search
from lunecut.skeleton.region import inside
from lunecut.skeleton.tree import Tree


def bounded_skeletons(tree: Tree, betas: Sequence[float], k: int) -> Iterator[Indices]:
    """For each β, edges (m, 2) between the tree's slots, in no order and some in both directions. Needs k < n."""
    filled = np.flatnonzero(tree.rows >= 0)
    EdgeBudget().require(2 * len(filled) * k, "Lower max_neighbors.")
    slots = np.empty_like(filled)
    slots[tree.rows[filled]] = filled
    near, squared = search(tree, k)
    near = slots[near]
    joined = np.empty((len(betas), *near.shape), np.bool_)

    def work(batch: Indices) -> None:
        block, alive = empty_blocks(WIDTH, tree.points.shape[1]), np.empty(len(betas), np.int64)
        _test_against_nearer(tree, batch, near, squared, np.array(betas, np.float64), joined, block, alive)

    list(in_threads(work, batches(filled, 256)))
    for beta, flags in zip(betas, joined, strict=True):
        pairs = np.column_stack([np.repeat(slots, flags.sum(axis=1)), near[flags]])
        if beta > 2 and len(pairs):  # such a lune reaches past the neighbours
            pairs = pairs[np.concatenate(list(in_threads(partial(are_joined, tree, beta=beta), batches(pairs, 256))))]
        yield pairs


@kernel
def _test_against_nearer(
    tree: Tree,
    slots: Indices,
    near: Indices,
    squared: Floats,
    betas: Floats,
    joined: NDArray[np.bool_],
    block: Floats,
    alive: Indices,
) -> None:
    """Up to β = 2, whatever blocks p from a neighbour is a nearer neighbour, so this test is complete."""
    for p in slots:
        row = tree.rows[p]
        for first in range(0, near.shape[1], WIDTH):
            size = min(WIDTH, near.shape[1] - first)
            for lane in range(size):
                put(block, lane, tree.points, near[row, first + lane])
            c = distances(block, 0, tree.points, p)
            for graph in range(len(betas)):
                alive[graph] = lanes_below(size)
            for rank in range(first + size - 1):
                b = distances(block, 0, tree.points, near[row, rank])
                undecided = 0
                for graph in range(len(betas)):
                    alive[graph] &= ~inside(squared[row, rank], b, c, betas[graph])
                    undecided |= alive[graph] & ~lanes_below(rank + 2 - first)
                if not undecided:
                    break
            for graph in range(len(betas)):
                for lane in range(size):
                    joined[graph, row, first + lane] = alive[graph] >> lane & 1
