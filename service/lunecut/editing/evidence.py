"""What the other rows say of each row's class. No source sees the label of the row that it judges."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunecut.editing.cells import Cells
from lunecut.editing.metric import evened, stretched, unit_cloud
from lunecut.editing.ridge import kernel_shares, ridge_shares
from lunecut.editing.trees import tree_shares
from lunecut.editing.walks import skeleton_shares
from lunecut.records import Floats, Integers
from lunecut.skeleton.compiled import in_threads
from lunecut.skeleton.graph import distinct_skeleton

SOURCES = 5
SHORTLIST = 8
MAX_LINEAR_TERMS = 1024


@dataclass(frozen=True)
class Evidence:
    """Class shares from each source. Only a cell's likeliest classes are held, so many classes cost no memory."""

    shortlist: Integers
    """(cells, up to SHORTLIST): class codes."""
    shares: NDArray[np.float32]
    """(SOURCES, cells, up to SHORTLIST)"""
    class_count: int

    def of(self, cells: Integers) -> Floats:
        """(SOURCES, classes, cells)"""
        shares = np.zeros((SOURCES, self.class_count, len(cells)))
        shares[:, self.shortlist[cells], np.arange(len(cells))[:, None]] = self.shares[:, cells]
        return shares


def gather_evidence(
    cells: Cells, regions: list[Integers], scale: bool, max_neighbors: int, progress: Callable[[float], None]
) -> tuple[Evidence, Integers]:
    """The evidence on every cell, and the skeleton's edges between sites."""
    width = min(SHORTLIST, cells.class_count)
    shortlist, shares = np.empty((len(cells), width), np.int16), np.empty((SOURCES, len(cells), width), np.float32)

    def fill(sites: Integers) -> Integers:
        region, places = cells.at(sites)
        found, edges = _examine(region, scale, max_neighbors)
        likeliest = np.argpartition(-found.sum(axis=0), width - 1, axis=1)[:, :width]
        shortlist[places], shares[:, places] = likeliest, np.take_along_axis(found, likeliest[None], axis=2)
        return sites.astype(np.int32)[edges]

    edges = []
    for found in in_threads(fill, regions):
        edges.append(found)
        progress(len(edges) / len(regions))
    return Evidence(shortlist, shares, cells.class_count), np.concatenate(edges)


def _examine(cells: Cells, scale: bool, max_neighbors: int) -> tuple[NDArray[np.float32], Integers]:
    """(SOURCES, cells, classes) and the Gabriel edges, for one region."""
    even = evened(cells.points)
    terms = even.astype(np.float32)
    by_trees, importance = tree_shares(cells, terms)
    space = stretched(even, importance) if scale else cells.points
    groups, edges = distinct_skeleton(space, 1.0, max_neighbors)
    edges = np.argsort(groups)[edges]
    space = unit_cloud(space)
    shares = [
        skeleton_shares(cells, space, edges),
        by_trees,
        ridge_shares(cells, terms[:, np.argsort(-importance, kind="stable")[:MAX_LINEAR_TERMS]]),
        *kernel_shares(cells, space.astype(np.float32)),
    ]
    return np.array(shares, np.float32).clip(-0.5, 1.5), edges
